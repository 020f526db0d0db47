"""One module a source. Each function turns one grid point into measurements."""
