"""The inspector: a local page that shows the memory."""
