"""The choice of one scan, kept in step with the subject that the window is on."""

from carotidmap.core.manifest import ScanKey
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.choices import Choice
from carotidmap.study.model import MappedStudy


class ScanChoice(Choice):
    def __init__(self, session: Session, follows: bool = True) -> None:
        super().__init__(about="The scan shown. A master's landmarks are held still.", width=20)
        self.session, self.follows = session, follows
        self.chosen.connect(self._choose)

    def refresh(self) -> None:
        mapped, artery = self.session.mapped, self.session.view.artery
        assert mapped is not None and artery is not None
        keys = {scan: mapped.keys[scan] for scans in mapped.study.arteries.values() for scan in scans}
        held = {mapped.correspondence.master: " (master)"}
        self.offer({key: f"{key.artery}, {key.visit}{held.get(scan, '')}" for scan, key in keys.items()})
        if self.follows and self.value.artery != artery:
            self.value = mapped.keys[mapped.study.arteries[artery][0]]

    def place(self, mapped: MappedStudy) -> int:
        """Of the chosen scan in `mapped.keys`."""
        return mapped.keys.index(self.value)

    def _choose(self, key: ScanKey) -> None:
        if self.follows:
            self.session.choose(artery=key.artery)
