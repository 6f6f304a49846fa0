"""The PostgreSQL backend. Import it lazily: it needs the `postgres` extra."""
