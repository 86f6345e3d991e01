"""Edits over HTTP while processes and servers fail, then checks that nothing was lost."""
