"""Times every feature on a small site and a large one, and flags what grows faster than its job."""
