"""The one way to find and read orders, for the API, the admin and files."""
