"""What a user can choose about figures, and the small TOML file that carries it to `run`."""

import os
import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from carotidmap.core.errors import InputError
from carotidmap.core.files import replacing
from carotidmap.figures.panels import Look

SIZES = (40.0, 1000.0)
"""mm: the limits on a figure's width and height."""
RESOLUTIONS = (50, 2400)
COLUMNS = {"single": 85.0, "double": 180.0}
"""mm: the usual widths of one journal column and of two."""
LETTERS = ("lower", "upper", "none")
SUBJECT = "{subject}"
"""In a title or footnote, it stands for the subject and side that the figure shows."""
HEADING = (
    "# Figure choices for CarotidMap. Use them with: carotidmap run STUDY -o DIR --figure-choices FILE\n"
)
MOST_BYTES = 200_000


@dataclass(frozen=True)
class FigureChoices:
    """How figures are sized, worded and labelled. The one-page report takes only `dpi` and `look`.

    Args:
        width: In mm, or "single" or "double" for a journal's columns.
        dpi: The resolution of the figures that `run` and `write_figures` write.
        letters: Panel letters: "lower", "upper" or "none".
        show_titles, show_footnotes: Whether the words above and below a figure are drawn. Its caption has
            them either way.
        titles, footnotes: Your own words, by the layout's name. "{subject}" stands for the subject shown.
        cluster_p: Whether each significant region of a group map is labelled with its corrected p-value.
        numbered: Whether the sheet of every subject's map has numbers in place of their identifiers.
        endpoints: The rows of the forest plot, in order, such as "wall_volume" or "max_value:Bulb". By
            default, all.
        look: The colours and overlay of the maps.

    Examples:
        >>> FigureChoices(width="single", show_titles=False, endpoints=["wall_volume"]).width_mm
        85.0
    """

    width: float | str = "double"
    dpi: float = 200
    letters: str = "lower"
    show_titles: bool = True
    show_footnotes: bool = True
    cluster_p: bool = True
    numbered: bool = False
    endpoints: tuple[str, ...] = ()
    titles: dict[str, str] = field(default_factory=dict)
    footnotes: dict[str, str] = field(default_factory=dict)
    look: Look = field(default_factory=Look)

    def __post_init__(self) -> None:
        rows = (self.endpoints,) if isinstance(self.endpoints, str) else self.endpoints
        _require(isinstance(rows, list | tuple), "endpoints", "a list of names")
        object.__setattr__(self, "endpoints", tuple(dict.fromkeys(map(str, rows))))
        _require(
            _within(self.width_mm, SIZES), "width", f'"single", "double", or {SIZES[0]:g} to {SIZES[1]:g} mm'
        )
        _require(_within(self.dpi, RESOLUTIONS), "dpi", "between {} and {}".format(*RESOLUTIONS))
        _require(self.letters in LETTERS, "letters", f"one of {', '.join(LETTERS)}")
        for name in ("show_titles", "show_footnotes", "cluster_p", "numbered"):
            _require(isinstance(getattr(self, name), bool), name, "true or false")
        for name, texts in (("titles", self.titles), ("footnotes", self.footnotes)):
            worded = isinstance(texts, dict) and all(isinstance(text, str) for text in texts.values())
            _require(worded, name, "a table of text by the layout's name")

    @property
    def width_mm(self) -> float:
        return COLUMNS.get(self.width.lower(), 0.0) if isinstance(self.width, str) else self.width


def _within(value: object, limits: tuple[float, float]) -> bool:
    return isinstance(value, int | float) and limits[0] <= value <= limits[1]


def _require(holds: bool, name: str, wanted: str) -> None:
    if not holds:
        raise InputError(f"{name} must be {wanted}")


def choices_to_data(choices: FigureChoices) -> dict[str, Any]:
    """Text, numbers, lists and dictionaries alone."""
    look = vars(choices.look) | {"ranges": {key: list(ends) for key, ends in choices.look.ranges.items()}}
    return vars(choices) | {"endpoints": list(choices.endpoints), "look": look}


def choices_from_data(data: dict[str, Any]) -> FigureChoices:
    """The reverse of `choices_to_data`. What is left out takes its default."""
    given, known = {key.lower(): value for key, value in data.items()}, fields(FigureChoices)
    if unknown := sorted(set(given) - {each.name for each in known}):
        raise InputError(f"there is no choice {unknown[0]!r}; there are {', '.join(f.name for f in known)}")
    try:
        look = dict(given.pop("look", {}))
        look["ranges"] = {key: (float(a), float(b)) for key, (a, b) in dict(look.get("ranges", {})).items()}
        return FigureChoices(**given, look=Look(**look))
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(
            f"[look] may have {', '.join(each.name for each in fields(Look))}; a range is two numbers"
        ) from None


def write_figure_choices(choices: FigureChoices, path: str | os.PathLike[str]) -> None:
    """Write figure choices as a text file.

    Args:
        choices: What to write.
        path: The file, usually ending in .toml.

    Example:
        >>> import carotidmap as cm
        >>> cm.write_figure_choices(cm.FigureChoices(), "figures.toml")
    """
    import tomlkit

    with replacing(Path(path)) as draft:
        draft.write_text(HEADING + tomlkit.dumps(choices_to_data(choices)), encoding="utf-8")


def read_figure_choices(path: str | os.PathLike[str]) -> FigureChoices:
    """The figure choices in a text file.

    Args:
        path: A file that `write_figure_choices` or the export dialog wrote, or one typed in the same form.

    Example:
        >>> import carotidmap as cm
        >>> cm.write_figure_choices(cm.FigureChoices(), "figures.toml")
        >>> cm.read_figure_choices("figures.toml") == cm.FigureChoices()
        True
    """
    try:
        _require(Path(path).stat().st_size <= MOST_BYTES, "the file", f"under {MOST_BYTES // 1000} kB")
        return choices_from_data(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except InputError as error:
        raise InputError(error.problems, file=path) from None
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"the figure choices cannot be read: {cause}", file=path) from None
