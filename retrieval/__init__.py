"""Literature: a local library, online services, and the search over both."""
