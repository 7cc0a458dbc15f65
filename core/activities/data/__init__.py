"""The activities that work on files and databases. Each handler is a blocking function of a `Job`."""
