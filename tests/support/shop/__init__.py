"""A shop whose models know nothing of `recalc`. Its `derived.py` declares the jobs."""
