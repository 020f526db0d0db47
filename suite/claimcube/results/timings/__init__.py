"""asv's benchmarks, timed in turns."""
