"""The scenarios of earmark demo."""
