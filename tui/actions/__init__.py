"""All that the user can do. Importing this package fills the registry."""

from rerail.tui.actions import debugging, finding, general, inspecting, replaying, running
from rerail.tui.actions.registry import ACTIONS, GROUPS, Action

__all__ = [
    "ACTIONS",
    "GROUPS",
    "Action",
    "debugging",
    "finding",
    "general",
    "inspecting",
    "replaying",
    "running",
]
