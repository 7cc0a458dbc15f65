"""The terminal: line commands and the full-screen app."""
