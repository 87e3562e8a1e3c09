"""Benchmarks and experiments. Run one from the repository root: `python -m experiments.NAME --help`."""
