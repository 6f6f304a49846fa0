"""Ordering passages and facts by how well they answer a query."""
