"""The public names that need files as well as estimation. They are a thin layer over the other packages."""
