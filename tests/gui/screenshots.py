"""Makes the pictures of docs/images from the demo: `python -m tests.gui.screenshots`, with a display."""

import tempfile
from pathlib import Path

from carotidmap.gui.app import application
from carotidmap.gui.importing.merge_dialog import MergeDialog
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.scene_view import SceneView
from carotidmap.gui.window import MainWindow
from tests.gui.driving import (
    click,
    click_row,
    export_dialog,
    idle,
    open_tab,
    pick,
    settle,
    study_table,
    wait_until,
)

IMAGES = Path(__file__).parents[2] / "docs" / "images"
SIZE = (1500, 900)


def main():
    application()
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        window = MainWindow(Path(home))
        window.resize(*SIZE)
        window.show()
        window.session.reviewer.name = "Reviewer 1"

        def shoot(name, widget=window):
            settle(window)
            wait_until(lambda: not any(view.polishing.isActive() for view in window.findChildren(SceneView)))
            widget.grab().save(str(IMAGES / f"{name}.png"), quality=0)

        theme.apply("light")
        window.session.open_demo()
        settle(window)
        subjects = window.session.analysis.findings.subjects
        treated = subjects[subjects["group"] == "treated"].sort_values(
            ["significant_area", "largest_change"], ascending=[False, True]
        )
        click_row(window.workspace.subjects.table, treated.index[0])
        theme.apply("dark")
        shoot("window")
        click(window.workspace.page.buttons[True])
        shoot("viewer")
        theme.apply("light")
        for name in ("Trial", "Review"):
            window.reveal(name)
            shoot(name.lower())
        window.reveal("Group")
        shoot("group")
        dialog = export_dialog(window)
        shoot("export", dialog)
        dialog.reject()
        table = study_table(window)
        table.tabs.setCurrentIndex(1)
        sheet = Path(home, "randomisation.csv")
        people = [
            f"sim-{n:02},{('treated', 'control')[n % 2]},{20 + n * 7 % 11}" for n in (*range(1, 12), 14)
        ]
        sheet.write_text("\n".join(["Patient ID,Allocation,BMI", *people]).replace("sim-07", "SIM 7"))
        table.people.merge_sheet(sheet)
        idle(table)
        shoot("table", table.findChild(MergeDialog))
        table.findChild(MergeDialog).reject()
        table.reject()
        optimisation(window, shoot)
        window.leave()


def optimisation(window, shoot):
    """Last, since it runs other methods."""
    window.reveal("Optimisation")
    settle(window)
    space = window.workspace
    open_tab(window, space.tabs.tabBar(), "Shape scores")
    shoot("scores")
    open_tab(window, space.tabs.tabBar(), "Convergence")
    for method in ("arc-length", "mdl"):
        pick(space.form.controls["method"], method)
        click(space.form.apply)
        settle(window)
    shoot("optimisation")


if __name__ == "__main__":
    main()
