"""One module for each format. Each has `matches_source` and `read_source`."""
