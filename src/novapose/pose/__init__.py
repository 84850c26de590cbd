"""The engine: prepare, search, refine, score, register and track. Knows nothing of files."""
