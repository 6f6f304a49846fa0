"""The classifier that says whether a sentence is a fact. It comes with the `semantic` extra."""
