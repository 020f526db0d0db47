"""One module a command. The command line and the Python API both call these."""
