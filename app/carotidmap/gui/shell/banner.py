"""A strip under the header for what must not be missed."""

from collections.abc import Callable, Mapping

from PySide6.QtWidgets import QFrame

from carotidmap.gui.widgets.controls import ElidedLabel, button, styled
from carotidmap.gui.widgets.layouts import row


class Banner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.text = ElidedLabel()
        self._answers: Mapping[str, Callable[[], object]] = {}
        self.buttons = [button("", lambda place=place: self._answer(place)) for place in range(2)]  # type: ignore[misc]
        styled(self, "banner").setLayout(row(10, self.text, 6, *self.buttons, None, margin=4))
        self.hide()

    def say(self, text: str, answers: Mapping[str, Callable[[], object]]) -> None:
        """Show `text` with up to two buttons; no text hides the banner."""
        self._answers = answers
        self.text.setText(text)
        for one, name in zip(self.buttons, [*answers, "", ""], strict=False):
            one.setText(name)
            one.setVisible(bool(name))
        self.setVisible(bool(text))

    def _answer(self, place: int) -> None:
        list(self._answers.values())[place]()
