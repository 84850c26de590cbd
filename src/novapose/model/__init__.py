"""A model's data, and its preparation: surfels, view templates and symmetries."""
