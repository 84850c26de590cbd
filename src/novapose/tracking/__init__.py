"""Following an object through a video: states, motion and relocalisation."""
