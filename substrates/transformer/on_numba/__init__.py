"""The transformer on kernels of our own, which give the same bits on every processor."""
