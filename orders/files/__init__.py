"""Order files in and out. `importing.import_file` and `export` are the ways in."""
