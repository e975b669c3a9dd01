"""The workspaces' names, in the order of their tabs. Each is built from `gui/NAME/workspace.py`."""

WORKSPACES = ("Subject", "Group", "Trial", "Optimisation", "Review")
FOR_GROUPS = ("Group", "Trial")
"""A study of one person does without these."""
REVIEW = "Review"
"""The only one that is open while the study is blind."""


def module_of(workspace: str) -> str:
    return f"carotidmap.gui.{workspace.lower()}.workspace"
