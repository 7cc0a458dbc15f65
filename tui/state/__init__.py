"""What the app shows, as plain objects. Nothing here knows of widgets."""
