"""Benchmarks and bundled checkpoints, made again from their recipes."""
