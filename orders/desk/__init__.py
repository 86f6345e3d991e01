"""The admin site itself: what holds for every page. The pages are in `orders.admin`."""
