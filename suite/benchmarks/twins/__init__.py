"""Plain, slow versions of the fast kernels: baselines for benchmarks, oracles for tests."""
