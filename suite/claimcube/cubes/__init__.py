"""Cubes: built from cells, files or published rows, and saved as netCDF."""
