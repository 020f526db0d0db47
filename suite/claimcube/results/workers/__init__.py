"""Start, isolate and end the processes in which cells run."""
