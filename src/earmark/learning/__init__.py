"""From the user's messages to facts: a queue, a model that reads it, and a gate that checks what it proposes."""
