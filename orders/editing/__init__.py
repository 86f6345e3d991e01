"""The one write path. `edit` changes open orders, and `lifecycle` closes and deletes them."""

from orders.editing.edit import Edit, create_order, edit_order, recalculate

__all__ = ["Edit", "create_order", "edit_order", "recalculate"]
