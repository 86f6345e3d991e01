"""Each use of another library's private parts. Each has a test that fails when they change."""
