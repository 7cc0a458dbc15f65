"""The widgets. Each draws its own lines from spans, so that its cost is that of what is on view."""
