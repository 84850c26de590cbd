"""The relative pose of two colour photos of an object."""
