"""The REST API, and the server that puts it behind keys."""
