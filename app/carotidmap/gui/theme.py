"""Light and dark colours, and the style sheet made from them."""

from dataclasses import asdict, dataclass
from string import Template

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from carotidmap.core.resources import resource


@dataclass(frozen=True)
class Colours:
    dark: bool
    window: str
    surface: str  # cards, and the background of every view
    raised: str  # controls
    border: str
    text: str
    muted: str
    faint: str  # disabled text
    accent: str
    on_accent: str
    selection: str
    warning: str
    warning_surface: str
    series: tuple[str, ...]  # for curves; told apart with any colour vision (after Okabe and Ito)
    runs: tuple[str, ...]  # for runs of the optimiser; the light theme's are those of the figures


LIGHT = Colours(
    dark=False,
    window="#eef1f5",
    surface="#ffffff",
    raised="#f5f7fa",
    border="#d8dde5",
    text="#1b2430",
    muted="#5d6979",
    faint="#a3acb9",
    accent="#0b6fc2",
    on_accent="#ffffff",
    selection="#dcebf9",
    warning="#8a5300",
    warning_surface="#fff3d9",
    series=("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f"),
    runs=("#c2308a", "#999933", "#7a4fd6", "#2a9d9d", "#8c510a", "#117733", "#332288"),
)
DARK = Colours(
    dark=True,
    window="#11151b",
    surface="#1b2129",
    raised="#262e39",
    border="#333d4a",
    text="#e5e9ef",
    muted="#9aa6b6",
    faint="#5e6978",
    accent="#55aaf5",
    on_accent="#08121c",
    selection="#21405e",
    warning="#f3c572",
    warning_surface="#3a2f17",
    series=("#56b4e9", "#f08a4b", "#2fc79b", "#e09bc3", "#f0c945", "#8f9dff", "#aaaaaa"),
    runs=("#ec6bb5", "#c9c95a", "#b08cf5", "#6fd1d1", "#c9a06b", "#55b873", "#8f8fd9"),
)


class Theme(QObject):
    """`mode` is "system", "light" or "dark"."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.mode, self.colours, self._installed = "system", LIGHT, False

    def apply(self, mode: str | None = None) -> None:
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        self.mode = mode or self.mode
        system_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
        colours = DARK if self.mode == "dark" or (self.mode == "system" and system_dark) else LIGHT
        if not self._installed:
            application.setStyle("Fusion")
            application.styleHints().colorSchemeChanged.connect(lambda _: self.apply())
        elif colours is self.colours:
            return
        self.colours, self._installed = colours, True
        application.setPalette(_palette(colours))
        self.changed.emit()

    @property
    def sheet(self) -> str:
        """For the window. Set on the application, it would make building a workspace twice as slow."""
        sheet = Template(resource("style/window.qss").read_text("utf-8"))
        return sheet.substitute(asdict(self.colours), folder=resource("style").as_posix())


def _palette(colours: Colours) -> QPalette:
    role, palette = QPalette.ColorRole, QPalette(QColor(colours.raised), QColor(colours.window))
    for colour, roles in (
        (colours.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)),
        (colours.surface, (role.Base, role.ToolTipBase)),
        (colours.raised, (role.AlternateBase,)),
        (colours.selection, (role.Highlight,)),
        (colours.accent, (role.Link, role.Accent)),
        (colours.muted, (role.PlaceholderText,)),
    ):
        for one in roles:
            palette.setColor(one, QColor(colour))
    for one in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, one, QColor(colours.faint))
    return palette


theme = Theme()
