"""Keeping the search index and its vectors up to date."""
