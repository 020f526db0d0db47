"""Result files as they lie. pandas and xarray read them, and only the parts that are wanted."""
