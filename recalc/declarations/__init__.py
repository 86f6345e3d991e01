"""Jobs that need no model and no migration: `derived`, `annotated` and `debounced`."""
