"""Sample orders, and edits to watch on them."""
