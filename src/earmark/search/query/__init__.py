"""Reading what a message asks for."""
