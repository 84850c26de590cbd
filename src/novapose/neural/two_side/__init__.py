"""Relative pose by two-side generating and matching with Zero123."""
