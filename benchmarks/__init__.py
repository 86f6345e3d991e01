"""Measurements of the product and its peers. docs/benchmarks.md describes the method."""
