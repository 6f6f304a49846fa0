"""The English patterns that the local path reads a statement with."""
