"""Triggers: when each kind fires, and the starting of its runs exactly once."""
