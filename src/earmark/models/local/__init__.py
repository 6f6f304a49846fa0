"""Models that are downloaded, and run in this process."""
