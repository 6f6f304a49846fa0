"""Who may write to a thread now: locks, leases, and what a forked process must drop."""
