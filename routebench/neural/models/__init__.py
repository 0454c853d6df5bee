"""The model families. Each is defined by its torch module, and listed in `registry`."""
