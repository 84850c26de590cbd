"""Methods that need pretrained networks. They run only with the optional extras."""
