"""The open study as something that is named, opened and saved."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(eq=False)
class Document:
    name: str = ""
    path: Path | None = None  # of the project file
    dirty: bool = False  # there is work that no file holds
    demo: bool = False
    recovered_from: Path | None = None
