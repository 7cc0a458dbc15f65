"""Reads a factory's files into models, checks them, and watches them for changes."""
