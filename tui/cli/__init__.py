"""The line commands. They import Textual only to open the app."""
