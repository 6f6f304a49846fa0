"""Storage. All SQL is here."""
