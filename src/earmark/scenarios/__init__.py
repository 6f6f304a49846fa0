"""The scenarios of `earmark demo`, with their sample tools and stand-in model."""

NAMES = ("present-state", "weekly-report", "long-chat", "refund-task", "follow-up", "resume")
