"""The answer for one artery, in plain words, above all else."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QLabel

from carotidmap.core.arrays import extreme
from carotidmap.core.manifest import Artery
from carotidmap.core.text import sentence
from carotidmap.figures.biomarker_table import VOLUME_CHANGE
from carotidmap.findings.artery_result import ArteryResult, Interval
from carotidmap.findings.subjects import quality_flags
from carotidmap.findings.verdict import missed_elsewhere
from carotidmap.gui.model.session import Session
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.choices import Segments
from carotidmap.gui.widgets.controls import ElidedLabel, button, label, set_available, styled
from carotidmap.gui.widgets.layouts import column, holding, row
from carotidmap.study.model import MappedStudy

WORSE, BETTER = ("#b3261e", "#ff9a8f"), ("#0b5cad", "#7dbcf7")
"""In the light theme and in the dark. They echo the two ends of the map of change."""
LONGEST_NAME = 200
"""Pixels that a name keeps, however little room there is."""


def colour_of(verdict: str) -> str:
    """Of a verdict, or of a plaque's status."""
    colours = theme.colours
    pairs = {"thickened": WORSE, "new": WORSE, "thinned": BETTER}
    if verdict in pairs:
        return pairs[verdict][colours.dark]
    return colours.warning if verdict in ("mixed", "withheld") else colours.muted


def _largest(mapped: MappedStudy, artery: Artery) -> str:
    """What leads where there is only one visit."""
    scans, about = mapped.study.arteries[artery], mapped.measure
    values = mapped.maps.values.get(about.name)
    if values is None or (landmark := extreme(values[scans[0]])) is None:
        return ""
    amount = Interval(float(values[scans[0], landmark])).format(about.unit, max(about.digits - 1, 0))
    return f"Maximum {about.label} {amount}: {mapped.kind.locate(mapped, scans, landmark).label}."


class Verdict(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.name, self.visits = ElidedLabel(role="title"), ElidedLabel(role="muted")
        self.side = Segments({"left": "Left", "right": "Right"}, "Which of this person's arteries is shown")
        self.side.chosen.connect(self._choose_side)
        self.sentence, self.details = label(role="title", wrap=True), label(role="muted", wrap=True)
        self.flags = ElidedLabel(role="warning")
        self.sentence.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.review = button("Check it in Review", self._review, role="primary")
        self.page = button(
            "Patient's page…",
            lambda: session.figure_wanted.emit("subject-page"),
            glyph="export",
            about="One page with the verdict, the plaques, the maps and the images",
        )
        self.biomarkers = button("Biomarkers", about="Volumes, thickness and stenosis at each visit")
        self.biomarkers.setCheckable(True)
        self._mark = QLabel()
        self._mark.setFixedWidth(4)
        heading = row(self.name, self.side, 6, self.visits, None, self.review, self.biomarkers, self.page)
        self._words = holding(column(self.sentence, self.details, self.flags, None, spacing=2))
        styled(self, "card").setLayout(column(heading, row(self._mark, self._words, spacing=10), margin=10))
        self._short = False

    def fit(self, short: bool) -> None:
        """A `short` window gets the sentence alone. Else, in a trial, the height is that of a full answer.

        The maps then keep their size from subject to subject.
        """
        self._short = short
        self.details.setVisible(not short)
        lines = 2 * (self.sentence.fontMetrics().height() + self.details.fontMetrics().height())
        self._mark.setMinimumHeight(0 if short or self.session.one_person else lines + 4)

    def show_result(self, mapped: MappedStudy, artery: Artery, result: ArteryResult) -> None:
        """`mapped` has the measure that `result` is of."""
        session = self.session
        assert session.shown is not None
        records = [mapped.study.records[mapped.keys[scan]] for scan in mapped.study.arteries[artery]]
        visits = [f"{record.key.visit} {record.date[:10]}".strip() for record in records]
        self.name.setText(str(artery))
        self.name.setMinimumWidth(min(self.name.sizeHint().width(), LONGEST_NAME))
        self.visits.setText(sentence(" → ".join(visits if len(visits) < 4 else [visits[0], "…", visits[-1]])))
        self.side.setVisible(session.one_person and len(mapped.study.arteries) > 1)
        self.biomarkers.setVisible(session.one_person)
        if artery.side:
            self.side.value = artery.side
        withheld = result.verdict == "withheld" and bool(result.doubts)
        flags = [flag for flag in quality_flags(mapped, artery) if not (withheld and flag in result.doubts)]
        self.flags.setText(f"⚠ {'; '.join(flags)}" if flags else "")
        self.flags.setVisible(bool(flags))
        headline, details = result.sentence, self._details(mapped, artery, result)
        if len(records) == 1 and (largest := _largest(mapped, artery)) and not withheld:
            headline, details = largest, [result.sentence]
        elif mapped.settings.measure != session.shown.settings.measure:
            headline = f"{sentence(mapped.measure.label)}: {headline[:1].lower()}{headline[1:]}"
        self.sentence.setText(headline)
        self.details.setText(" ".join(details))
        self.fit(self._short)
        self._mark.setStyleSheet(f"background: {colour_of(result.verdict)}; border-radius: 2px")
        self.review.setVisible(withheld)
        ready = session.analysis is not None and not session.stale
        set_available(self.page, "" if ready else "Wait for the analysis to finish.")

    def _details(self, mapped: MappedStudy, artery: Artery, result: ArteryResult) -> list[str]:
        details = []
        if result.verdict == "withheld":
            pooled = "" if self.session.one_person else ", and the artery is in no group result"
            return [f"No change is shown{pooled}."] if result.doubts else []
        if result.verdict and self.session.concluded is None:
            details.append("Provisional: the analysis has not finished.")
        if missed := missed_elsewhere(result):
            details.append(missed)
        whole = []
        if np.isfinite(result.mean_change.value):
            change = result.mean_change.format(result.unit, mapped.measure.digits, "+")
            whole.append(f"mean {mapped.measure.label} {change}")
        if np.isfinite((volume := self._volume_change(mapped, artery, result)).lower):
            whole.append(f"{mapped.kind.words.tissue} volume {volume.format('mm³', 0, '+')}")
        if whole:
            details.append(f"{sentence(', '.join(whole))}.")
        if result.focal or np.isfinite(result.mean_change.lower):
            details.append("Brackets hold 95 % intervals.")
        return details

    def _volume_change(self, mapped: MappedStudy, artery: Artery, result: ArteryResult) -> Interval:
        """The table has it for the study's own measure, from the first visit to the last."""
        analysis, arteries = self.session.concluded, mapped.study.arteries
        if mapped is not analysis or result.scans != arteries[artery] or self.session.subject_view.per_year:
            return Interval()
        assert analysis is not None
        table = analysis.findings.subjects.reindex(columns=VOLUME_CHANGE)
        return Interval(*table.iloc[list(arteries).index(artery)].astype(float))

    def _choose_side(self, side: str) -> None:
        assert self.session.view.artery is not None
        self.session.choose(artery=self.session.view.artery._replace(side=side))

    def _review(self) -> None:
        mapped, artery = self.session.shown, self.session.view.artery
        assert mapped is not None and artery is not None
        self.session.revealed.emit("Review")
        self.session.choose(scan=mapped.keys[mapped.study.arteries[artery][-1]])
