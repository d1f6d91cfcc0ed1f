"""What the app keeps between runs, and the background jobs that make it."""

from tokenloom.workspace.workspace import Entry, Workspace, reference_to

__all__ = ["Entry", "Workspace", "reference_to"]
