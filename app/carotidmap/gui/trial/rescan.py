"""The rescan SD in use, and estimates to put in its place."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QFileDialog, QWidget

from carotidmap.core.files import PROJECT_SUFFIX
from carotidmap.findings.quantities import measure
from carotidmap.findings.rescans import estimate_rescan_sd, mapped_like, rescan_sd
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.controls import button, label, set_available
from carotidmap.gui.widgets.layouts import column, growing, holding, row
from carotidmap.storage.studies import load_study
from carotidmap.study.model import MappedStudy


class RescanSD(QWidget):
    """The rescan SD in use, and estimates to put in its place."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.estimate: float | None = None
        self.in_use, self.found = label(wrap=True), label(wrap=True)
        self.here = button(
            "This study", self._from_here, about="Right only if nothing truly changed between visits"
        )
        self.other = button("A rescan study…", self._from_other, about="Choose its manifest or project")
        self.use = button("Use it", lambda: self._set(self.estimate), role="primary")
        self.default = button("Return to the default", lambda: self._set(None), role="quiet")
        self._offer = holding(growing(0, row(self.found, self.use)))
        self._mapped: MappedStudy | None = None
        about = "The error that a scan's tracings share. A subject's change must exceed it to be significant."
        self.setLayout(
            column(
                row(label("Rescan SD", "heading"), None, self.default),
                label(about, "muted", wrap=True),
                self.in_use,
                row(label("Estimate from"), self.here, self.other, None),
                self._offer,
            )
        )

    def show_study(self, mapped: MappedStudy) -> None:
        if self._mapped is not mapped:
            self._offer.hide()
            self.session.background.cancel("rescan")
        self._mapped, (sd, source) = mapped, rescan_sd(mapped)
        self.in_use.setText(
            "None is set, so each artery's error is learned from its scans."
            if np.isnan(sd)
            else f"In use: {sd:g} {measure(mapped).unit} ({source})"
        )
        self.default.setVisible(mapped.settings.rescan_sd is not None)
        no_measure = "" if mapped.settings.measure else "This study measures shape alone."
        revisited = any(len(scans) > 1 for scans in mapped.study.arteries.values())
        set_available(
            self.here, no_measure or ("Nothing in this study was scanned twice." if not revisited else "")
        )
        set_available(self.other, no_measure)

    def _from_here(self) -> None:
        mapped = self._mapped
        assert mapped is not None
        self._estimate(
            lambda job: estimate_rescan_sd(mapped), "this study, which is too large if anything truly changed"
        )

    def _from_other(self) -> None:
        kinds = f"Studies (*{PROJECT_SUFFIX} *.csv *.tsv *.xlsx)"
        if (mapped := self._mapped) and (
            name := QFileDialog.getOpenFileName(self, "Open a rescan study", "", kinds)[0]
        ):
            self._estimate(
                lambda job: estimate_rescan_sd(mapped_like(load_study(name, monitor=job), mapped, job)),
                Path(name).name,
            )

    def _estimate(self, work: Callable[[Job], float], source: str) -> None:
        def done(sd: float) -> None:
            assert self._mapped is not None
            self.estimate = round(sd, 3)
            self.found.setText(f"{sd:.3f} {measure(self._mapped).unit} from {source}.")
            self._offer.show()

        self.session.background.start("rescan", work, done, title="Estimating the rescan SD")

    def _set(self, sd: float | None) -> None:
        self.session.analyser.set_settings(replace(self.session.settings, rescan_sd=sd))
