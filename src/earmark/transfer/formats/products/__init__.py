"""The exports of other products."""
