"""Recomputes every row of a job, and reports or repairs those whose stored result differs."""
