"""Controls that choose one of some Python values."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QSize, Signal
from PySide6.QtWidgets import QButtonGroup, QComboBox, QFrame, QSizePolicy, QStyledItemDelegate

from carotidmap.gui.widgets.controls import button, styled, tip
from carotidmap.gui.widgets.layouts import row


class Choice(QComboBox):
    """A drop-down list of Python values. `chosen` is emitted only for what the user does."""

    chosen = Signal(object)

    def __init__(self, options: Mapping[Any, str] | None = None, about: str = "", width: int = 0) -> None:
        """With a `width` in characters it may be narrower than its longest option."""
        super().__init__()
        self.options: dict[Any, str] = {}
        self.setItemDelegate(QStyledItemDelegate(self))
        self.setMaxVisibleItems(20)
        self.setToolTip(tip(about))
        self.setAccessibleName(about)
        policy = QComboBox.SizeAdjustPolicy
        self.setSizeAdjustPolicy(
            policy.AdjustToMinimumContentsLengthWithIcon if width else policy.AdjustToContents
        )
        self.setMinimumContentsLength(width)
        self.offer(options or {})
        self.activated.connect(self._activated)

    def _activated(self) -> None:
        self.chosen.emit(self.value)

    def offer(self, options: Mapping[Any, str]) -> None:
        """Replace the options, keeping the value if it is still among them."""
        if list(options.items()) != list(self.options.items()):
            value, self.options = self.value, dict(options)
            self.clear()
            self.addItems(list(options.values()))
            self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 30, 900))
            self.value = value

    @property
    def value(self) -> Any:
        return list(self.options)[self.currentIndex()] if self.options else None

    @value.setter
    def value(self, value: Any) -> None:
        if value in self.options:
            self.setCurrentIndex(list(self.options).index(value))


class Title(Choice):
    """A heading that is also a menu, as wide as the option on show."""

    def __init__(self, about: str) -> None:
        super().__init__(about=about)
        styled(self, "heading").currentIndexChanged.connect(self.updateGeometry)

    def sizeHint(self) -> QSize:
        return QSize(
            self.fontMetrics().horizontalAdvance(self.currentText()) + 36, super().sizeHint().height()
        )

    def minimumSizeHint(self) -> QSize:
        return QSize(50, super().minimumSizeHint().height())


class Segments(QFrame):
    """A few options side by side, one of them on. `chosen` is emitted only for what the user does."""

    chosen = Signal(object)

    def __init__(self, options: Mapping[Any, str], about: str = "") -> None:
        super().__init__()
        self.buttons = {value: button(text) for value, text in options.items()}
        self._group = QButtonGroup(self)
        for one in self.buttons.values():
            one.setCheckable(True)
            self._group.addButton(one)
        self._group.buttonClicked.connect(self._clicked)
        self.value = next(iter(options))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setToolTip(tip(about))
        styled(self, "segments").setLayout(row(*self.buttons.values(), margin=1, spacing=0))

    def _clicked(self) -> None:
        self.chosen.emit(self.value)

    @property
    def value(self) -> Any:
        return next(value for value, one in self.buttons.items() if one.isChecked())

    @value.setter
    def value(self, value: Any) -> None:
        self.buttons[value].setChecked(True)
