"""Output folders, and files of estimated poses."""
