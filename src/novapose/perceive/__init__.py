"""Masks and depth for images that come without them."""
