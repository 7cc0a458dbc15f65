"""Spreads data activities over the workers of a Dask cluster."""
