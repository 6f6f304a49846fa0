"""Choosing and calling a chat model, by each provider's rules."""
