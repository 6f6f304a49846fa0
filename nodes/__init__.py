"""The graph's nodes: each is a few calls into the service."""
