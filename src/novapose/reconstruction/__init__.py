"""Making models from what the camera saw, and improving them."""
