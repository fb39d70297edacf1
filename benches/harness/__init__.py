"""The benchmark harness: builds the programs, runs the cases and reports."""
