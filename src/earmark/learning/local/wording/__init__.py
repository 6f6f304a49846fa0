"""Reads the wording of a message: whose words they are, its clauses, and the English patterns."""
