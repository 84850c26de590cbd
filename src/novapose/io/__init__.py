"""Readers and writers. Units and axes are converted here and nowhere else."""
