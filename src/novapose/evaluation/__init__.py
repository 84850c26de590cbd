"""Errors of poses and meshes against the truth."""
