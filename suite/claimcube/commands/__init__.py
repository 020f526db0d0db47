"""One function a command. They string the stages together, and are the Python API."""
