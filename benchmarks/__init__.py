"""Measurements of the product and its peers. benchmarks/README.md describes the method."""
