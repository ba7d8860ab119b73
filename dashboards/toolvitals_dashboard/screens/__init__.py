"""One module for each page. Each has a template of the same name."""
