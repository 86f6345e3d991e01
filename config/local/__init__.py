"""The one-machine stack: its data directory, its private Redis and its processes."""
