"""What the window remembers between runs. QSettings would wait for the disk on the interface thread."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject

from carotidmap.core.files import replacing
from carotidmap.gui.model.jobs import Runner


class Preferences(QObject):
    """JSON values by name. Only this window's changes are written, so another window's are kept."""

    def __init__(self, parent: QObject, path: Path) -> None:
        super().__init__(parent)
        self._path, self._runner = path, Runner(self)
        self._stored, self._changed = self._read(), dict[str, Any]()

    def get(self, name: str, default: Any) -> Any:
        """The default too if what is stored has another type."""
        value = self._changed.get(name, self._stored.get(name))
        return value if isinstance(value, type(default)) else default

    def set(self, name: str, value: Any) -> None:
        self._changed = changed = self._changed | {name: value}
        self._runner.start("write", lambda job: self._write(changed))

    def close(self) -> None:
        self._runner.close()
        self._write(self._changed)

    def _read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _write(self, changed: dict[str, Any]) -> None:
        with suppress(OSError):  # a read-only home is no reason to interrupt
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._path) as draft:
                draft.write_text(json.dumps(self._read() | changed, indent=1))
