"""Every repair, exclusion and doubt, grouped by kind. Each leads to its scan in Review."""

import re
from collections import defaultdict
from dataclasses import dataclass
from textwrap import fill

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QTreeWidget, QTreeWidgetItem, QWidget

from carotidmap.core.manifest import ScanKey
from carotidmap.core.text import natural, sentence
from carotidmap.findings.identity import blind_doubts, withheld
from carotidmap.gui.model.session import Session
from carotidmap.gui.review.worklist import BlindNames
from carotidmap.gui.widgets.controls import button, label
from carotidmap.gui.widgets.layouts import card, column, row
from carotidmap.study.model import MappedStudy

NOT_READ, WITHHELD = "Could not be read", "Withheld until a reviewer accepts it"
EXCLUDED, GENERAL = "Excluded in review", "About the study as a whole"
OPEN_AT_FIRST = 6
"""Notices above which a group starts folded."""
LINE_LETTERS = 110
KEY = Qt.ItemDataRole.UserRole


@dataclass(frozen=True)
class Notice:
    text: str
    scan: ScanKey | None = None


def _kind(text: str) -> str:
    """A notice's first clause, without the numbers and names in which notices of one kind differ."""
    clause = re.split(r"[:;(]|\. |, (?:and|so|which|but) ", text)[0].strip(" .")
    return sentence(re.sub(r"“[^”]*”|\bscan [A-Z]\b|[−+]?\d[\d.,]*(?<![.,])", "…", clause))


def grouped_notices(mapped: MappedStudy, blind: bool) -> dict[str, list[Notice]]:
    """The gravest first. If `blind`, visits are lettered, and what may tell arms or change is left out."""
    study, groups = mapped.study, defaultdict[str, list[Notice]](list)
    lettered = BlindNames(study)
    names = {key: lettered[key] if blind else str(key) for key in study.records}
    places = {str(key.artery): (lettered.in_order(key.artery)[0], str(key.artery)) for key in study.records}
    places |= {str(key): (key, names[key]) for key in study.records}

    def add(kind: str, key: ScanKey, name: str, text: str) -> None:
        if blind:
            text = lettered.reworded(text, key.artery)
        groups[kind].append(Notice(f"{name}: {text}", key))

    for key, problems in study.unread.items():
        for problem in problems:
            add(
                NOT_READ,
                key,
                names[key],
                f"{problem.cause} ({problem.file})" if problem.file else problem.cause,
            )
    held = withheld(mapped)
    for artery, reasons in held.items():
        add(WITHHELD, *places[str(artery)], "; ".join(blind_doubts(mapped)[artery] if blind else reasons))
    for key, why in study.waived.items():
        if key in names:
            add(EXCLUDED, key, names[key], why.partition(": ")[2])
    listed = (
        *(f"{key} was left out" for key in study.excluded),
        *(f"{artery}: withheld:" for artery in held),
    )
    of_maps = MappedStudy(study, mapped.settings, mapped.layout, mapped.correspondence, mapped.maps, {})
    general = []
    for notice in (of_maps if blind else mapped).notices:
        whose, _, text = notice.partition(": ")
        if notice.startswith(listed):
            continue
        if whose in places:
            key, name = places[whose]
            flags = mapped.layout.flags.get(key, ())
            for part in flags if text == f"{'; '.join(flags)}." else [text]:
                add(_kind(lettered.reworded(part, key.artery)), key, name, part)
        elif not blind:
            general.append(Notice(notice))
    if blind:
        return _in_no_order_of_time(groups)
    return groups | {GENERAL: general} if general else dict(groups)


def _in_no_order_of_time(groups: dict[str, list[Notice]]) -> dict[str, list[Notice]]:
    """Notices are found visit by visit, so their order would tell which scan came first."""
    gravest = [kind for kind in (NOT_READ, WITHHELD, EXCLUDED) if kind in groups]
    return {
        kind: sorted(groups[kind], key=lambda notice: natural(notice.text))
        for kind in (*gravest, *sorted(groups.keys() - gravest))
    }


class Notices(QDialog):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window)
        assert session.mapped is not None
        self.session = session
        self.setWindowTitle("Notices")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.groups = grouped_notices(session.mapped, session.blind)
        self.tree = QTreeWidget()
        self.tree.setHeaderHidden(True)
        self.tree.setVerticalScrollMode(QTreeWidget.ScrollMode.ScrollPerPixel)
        self._scans: list[ScanKey] = []
        bold = self.font()
        bold.setBold(True)
        for kind, notices in self.groups.items():
            heading = QTreeWidgetItem(self.tree, [f"{kind} ({len(notices)})"])
            heading.setFont(0, bold)
            for notice in notices:
                item = QTreeWidgetItem(heading, [fill(notice.text, LINE_LETTERS)])
                if notice.scan:
                    item.setData(0, KEY, len(self._scans))
                    self._scans.append(notice.scan)
            heading.setExpanded(len(notices) <= OPEN_AT_FIRST)
        self.tree.itemClicked.connect(self._follow)
        self.tree.setExpandsOnDoubleClick(False)
        self.tree.itemActivated.connect(self._follow)
        advice = (
            "Click a notice to see its scan."
            if self.groups
            else "Nothing was repaired, left out or in doubt."
        )
        if session.blind:
            advice += " Notices about the study as a whole are hidden while it is blind."
        heading_row = column(label("Notices", "title"), label(advice, "muted", wrap=True), spacing=2)
        close = row(None, button("Close", self.accept, role="primary"))
        self.setLayout(column(heading_row, card(self.tree, margin=6), close, margin=18, spacing=10))
        self.resize(820, 480)
        self.open()

    def _follow(self, item: QTreeWidgetItem) -> None:
        if item.childCount():
            item.setExpanded(not item.isExpanded())
        elif (place := item.data(0, KEY)) is not None:
            self.session.revealed.emit("Review")
            self.session.choose(scan=self._scans[place])
            self.accept()
