"""Order files in and out. `importer.import_file` and `export` are the ways in."""
