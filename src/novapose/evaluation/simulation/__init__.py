"""Made-up objects and RGB-D images of them, with true poses: for the demo, tests and benchmarks."""
