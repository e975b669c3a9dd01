"""Endpoints as a forest plot, with what became of every scan; and sample sizes."""

import numpy as np
import pandas as pd
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem, QWidget

from carotidmap.findings.quantities import for_display, quantity
from carotidmap.gui.model.session import Session
from carotidmap.gui.theme import theme
from carotidmap.gui.trial.result_table import ResultTable
from carotidmap.gui.trial.results import DRAWN, Results, in_region
from carotidmap.gui.widgets.layouts import column, growing
from carotidmap.gui.widgets.table import Index

TESTED = "The person is the unit; p-values are not corrected for multiple endpoints."
REACH = 6.0
"""Standard deviations either side of zero beyond which an interval is cut short."""


def _why_empty(results: Results) -> str:
    if not results.contrast.tests_anything:
        return "An endpoint needs a change between visits, or two arms to compare."
    return "Too few people have this measured."


class Forest(QStyledItemDelegate):
    """Draws a row's interval, on an axis with a line at every standard deviation."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.intervals = np.zeros((0, 3))  # lower, effect and upper, in standard deviations

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        box, colours = option.rect.adjusted(14, 0, -14, 1), theme.colours
        low = max(np.fmin.reduce(self.intervals, None, initial=-1.0), -REACH)
        high = min(np.fmax.reduce(self.intervals, None, initial=1.0), REACH)

        def x(value: float) -> float:
            return box.left() + float(np.interp(value, (low, high), (0, box.width())))

        painter.save()
        for tick in range(int(low), int(high) + 1):
            painter.setPen(QColor(colours.border if tick else colours.muted))
            painter.drawLine(round(x(tick)), box.top(), round(x(tick)), box.bottom() - 1)
        (lower, effect, upper), y = self.intervals[index.row()], box.center().y() + 0.5
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        colour = QColor(colours.accent if lower > 0 or upper < 0 else colours.muted)
        if np.isfinite(lower + upper):
            painter.setPen(QPen(colour, 2, c=Qt.PenCapStyle.RoundCap))
            painter.drawLine(QPointF(x(lower), y), QPointF(x(upper), y))
            for cut_short, end, inward in ((lower < low, low, 5), (upper > high, high, -5)):
                if cut_short:  # an arrow
                    painter.drawPolyline([QPointF(x(end) + inward * abs(k), y + 4 * k) for k in (-1, 0, 1)])
        if low <= effect <= high:
            painter.setPen(QPen(colour, 8, c=Qt.PenCapStyle.RoundCap))
            painter.drawPoint(QPointF(x(effect), y))
        painter.restore()


class Endpoints(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.effects, self.counts = ResultTable(session, "Endpoints"), ResultTable(session, "Scans analysed")
        self._forest = Forest(self)
        self.setLayout(growing(0, column(self.effects, self.counts)))

    def show_results(self, results: Results, region: str | None) -> None:
        mapped, contrast, table = results.analysis, results.contrast, in_region(results.endpoints, region)
        sd = table[["sd"]].to_numpy(float)
        self._forest.intervals = table[["lower", "effect", "upper"]].to_numpy(float) / np.where(
            sd > 0, sd, np.nan
        )
        shown = for_display(mapped, table.drop(columns="sd"))
        if len(table):
            ends = [str(quantity(mapped, name)) for name in ("lower", "upper")]
            if {*ends, "Effect"} <= set(shown):
                interval = (shown.pop(ends[0]) + " to " + shown.pop(ends[1])).replace("– to –", "–")
                shown.insert(shown.columns.get_loc("Effect") + 1, "95 % CI", interval)
            means = (str(quantity(mapped, name)) for name in ("treated_mean", "control_mean"))
            shown = shown.rename(
                columns={n: f"Mean,\n{arm}" for n, arm in zip(means, contrast.arms, strict=False)}
            )
            self._draw_forest(shown)
            effect = "Slope" if contrast.covariate else "Difference" if contrast.arms[1:] else "Mean change"
            shown = shown.rename(columns={"Effect": effect})
        adjusted = (len(contrast.arms) == 2 or bool(contrast.covariate)) and contrast.outcome != "value"
        note = TESTED if table["p"].notna().any() else "There are too few people for an interval or a test."
        if adjusted:
            note = f"Effects are adjusted for baseline. {note}"
        if np.isfinite(self._forest.intervals).any():
            note += " The plot's lines are one SD apart."
        if (table["region"] == DRAWN).any():
            note += " A region drawn after seeing the results is exploratory, and its p-values are too small."
        self.effects.show_table(mapped, table, note, _why_empty(results), shown)
        self.counts.show_table(mapped, results.counts)
        self.counts.table.fit_height(4)

    def _draw_forest(self, shown: pd.DataFrame) -> None:
        """Add a column for the intervals, if there are any."""
        view = self.effects.table
        if view.stretched is not None:
            view.setItemDelegateForColumn(view.stretched, view.itemDelegate())
        view.stretched = None
        if np.isfinite(self._forest.intervals).any():
            view.stretched = shown.columns.get_loc("Effect")
            shown.insert(view.stretched, " " * 24, "")
            view.setItemDelegateForColumn(view.stretched, self._forest)


class SampleSizes(ResultTable):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Sample sizes")

    def show_results(self, results: Results, region: str | None) -> None:
        note = "For 80 % power at a two-sided 5 %, if this study's effect and SD are the true ones."
        if len(results.contrast.arms) < 2:
            note += " The effect is that of a treatment which stops the change seen here."
        self.show_table(results.analysis, in_region(results.sample_sizes, region), note, _why_empty(results))
