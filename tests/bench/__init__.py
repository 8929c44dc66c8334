"""Benchmarks: each figure beside its peer's, in one run. docs/performance.md gives the method."""
