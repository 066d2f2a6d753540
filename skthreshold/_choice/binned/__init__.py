"""The exact search that counts in bins in place of sorting."""
