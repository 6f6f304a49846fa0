"""Storing and reading facts. There are no language rules here."""
