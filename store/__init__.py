"""What happened: the event log, and the views that are derived from it."""
