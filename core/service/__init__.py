"""What lets others start and watch runs: the REST routes and triggers."""
