"""Fits the confidence function and the covariance on simulated data, and checks them. See docs/confidence.md."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
