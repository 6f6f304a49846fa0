"""The rows of the search index."""
