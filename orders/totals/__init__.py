"""Keeps each order's totals current, and says whether they are."""
