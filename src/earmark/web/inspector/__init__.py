"""The inspector: a page that shows the memory."""
