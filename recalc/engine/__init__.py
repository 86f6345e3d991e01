"""An edit's way to its stored result: `touch`, then on a worker `run`: `compute` and `write`."""
