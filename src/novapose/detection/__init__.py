"""Finding a model in a frame with no mask: proposals, and their verification."""
