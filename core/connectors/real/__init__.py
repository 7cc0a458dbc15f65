"""Real services, which only a profile reaches."""
