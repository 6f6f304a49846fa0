"""The state graph: its edges, the guard around each run, and its form for Studio."""
