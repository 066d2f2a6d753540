"""Confusion counts at cuts: from sorted rows, in bins, in chunks and on Dask."""
