"""Learning by rules and a small classifier, for when no capable chat model is at hand."""
