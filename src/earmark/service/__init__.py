"""The Memory service, which every front end goes through."""
