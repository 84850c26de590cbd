"""Making and fitting meshes from what the camera saw."""
