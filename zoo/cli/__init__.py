"""The `zoo` command: it parses, calls the Python interface and prints."""
