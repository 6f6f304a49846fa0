"""Pure rules: no I/O, clock, model call or LangGraph import."""
