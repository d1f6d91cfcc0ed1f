"""The app's saved work, and the background jobs that produce it."""

from tokenloom.workspace.workspace import Entry, Workspace, reference_to

__all__ = ["Entry", "Workspace", "reference_to"]
