"""Settings, workspace paths, the cache and the records that every other package shares."""
