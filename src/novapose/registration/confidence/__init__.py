"""How far to trust a fitted pose: its features, its probability and its covariance."""
