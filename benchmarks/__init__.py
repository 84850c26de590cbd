"""Measurements on the reference data. `python -m benchmarks --help` lists them."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does; set before NumPy loads
