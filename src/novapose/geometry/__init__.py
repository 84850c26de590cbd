"""Transforms, cameras, frames, meshes, symmetries and the renderer. Imports no sibling package."""
