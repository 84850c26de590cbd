"""One module for each kind of file: images, cameras, meshes, models and checkpoints."""
