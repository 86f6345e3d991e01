"""Carts of items of products, with the same tables for each library that keeps their totals."""
