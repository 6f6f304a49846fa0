"""The earmark command."""
