"""Geometry, images, the renderer, the rigid solver and the coarse-to-fine search."""
