"""The HTTP API. `urls.py` lists the routers; `auth.requires` guards an endpoint."""
