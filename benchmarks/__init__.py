"""Benchmarks. `make bench` runs the side-by-side one."""
