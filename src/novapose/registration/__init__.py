"""The pose of a model in one frame, from a mask or from a guess."""
