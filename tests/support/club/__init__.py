"""Models with the oddities of real projects. Its `derived.py` declares the jobs."""
