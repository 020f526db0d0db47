"""Copy cached cells to and from a folder or an object store, as plain data."""
