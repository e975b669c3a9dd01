"""The question of which film to export."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QWidget

from carotidmap.core.manifest import ScanKey
from carotidmap.figures.films import save_grid_film, save_mode_film, why_no_grid_film
from carotidmap.figures.request import Request
from carotidmap.findings.shape_scores import MODES
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.gui.shell.files import Files
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.dialogs import Message

Film = int | ScanKey
"""A mode, counting from 0, or the scan whose grid is shown."""
ABOUT = "A film is a looping GIF of a few seconds, for slides or a web page."
REPEATED = "For the grid the optimiser runs again, which takes as long as it first did."


def ask_film(window: QWidget, session: Session, files: Files, request: Request, wanted: Film) -> None:
    mapped = request.mapped
    options: dict[Film, str] = {m: f"Shape mode {m + 1}" for m in range(min(len(mapped.keys) - 1, MODES))}
    if not (no_grid := why_no_grid_film(mapped)):
        scans = mapped.study.arteries[request.subject_view.artery]
        grids: dict[Film, str] = {
            mapped.keys[scan]: f"Converging grid of {mapped.keys[scan]}" for scan in scans
        }
        options = {**grids, **options}
    choice = Choice(options, "What the film shows")
    choice.value = wanted

    def choose() -> None:
        film = choice.value

        def write(path: Path, job: Job) -> str:
            if isinstance(film, int):
                save_mode_film(replace(request, monitor=job), path, film + 1)
            else:
                save_grid_film(replace(request, monitor=job), path, film)
            return f"Saved {path}"

        name = f"{session.document.name} {f'mode {film + 1}' if isinstance(film, int) else 'grid'}"
        if path := files.ask_destination("Export a film", name, "Animated GIF", ".gif"):
            session.export("Making the film", lambda job: write(path, job))

    text = f"{ABOUT} {f'There is none of the grid. {no_grid}' if no_grid else REPEATED}"
    Message(window, "Export a film", text, {"Cancel": None, "Export…": choose}, [choice])
