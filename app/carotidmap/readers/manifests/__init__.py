"""Which files a study consists of, and whose and when each is."""
