"""What only `earmark serve` stores."""
