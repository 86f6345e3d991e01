"""Shopify's order export. `restating.restate` is the way in."""
