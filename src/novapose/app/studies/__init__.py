"""The thesis's experiments, as sweeps that resume."""
