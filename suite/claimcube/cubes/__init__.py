"""Stage 4: results as an xarray.Dataset, and the values that xarray computes on it."""
