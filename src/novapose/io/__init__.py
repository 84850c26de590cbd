"""Readers and writers, one module per layout. Units and axes are converted here and nowhere else."""
