"""The transformer in JAX: the twin that the kernels are tested against, and the blind reading."""
