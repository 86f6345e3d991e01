"""System checks, which stop start-up on settings and models that cannot work."""
