"""The work behind each command, from input files to output files."""
