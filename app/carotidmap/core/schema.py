"""The means of writing down how values are stored: as JSON, with arrays set aside.

A `Record` gives each stored key and the attribute that it fills. So a class or a field can be renamed
without changing a file, and a key that an older file lacks takes the field's default.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from carotidmap.core.manifest import Artery, ScanKey
from carotidmap.core.tracing import Mesh

Put = Callable[[np.ndarray], Any]
"""Keeps an array, and gives a JSON note of where it is."""
Get = Callable[[Any], np.ndarray]
"""Gives the array of such a note."""


class Form:
    """How one kind of value is stored. This one takes text, numbers and truth values, and tuples of them.

    In every form, None is JSON's null.
    """

    def dump(self, value: Any, put: Put) -> Any:
        return None if value is None else self._dump(value, put)

    def load(self, stored: Any, get: Get) -> Any:
        return None if stored is None else self._load(stored, get)

    def _dump(self, value: Any, put: Put) -> Any:
        if isinstance(value, tuple | list):
            return [PLAIN.dump(item, put) for item in value]
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, str | int | float):
            raise TypeError(f"{type(value)} is not a plain value")
        return value

    def _load(self, stored: Any, get: Get) -> Any:
        return tuple(PLAIN.load(item, get) for item in stored) if isinstance(stored, list) else stored

    @property
    def parts(self) -> list["Form"]:
        """The forms that this one is made of."""
        return []


class _Array(Form):
    def _dump(self, value: np.ndarray, put: Put) -> Any:
        return put(value)

    def _load(self, stored: Any, get: Get) -> np.ndarray:
        return get(stored)


class _Table(Form):
    """A data frame, as an object of columns: {"cells": [...]} for text, and an array for numbers."""

    def _dump(self, value: Any, put: Put) -> Any:
        columns = {name: cells.to_numpy() for name, cells in value.items()}
        return {
            name: {"cells": PLAIN.dump(cells.tolist(), put)} if cells.dtype == object else put(cells)
            for name, cells in columns.items()
        }

    def _load(self, stored: Any, get: Get) -> Any:
        import pandas as pd

        return pd.DataFrame(
            {
                name: np.array(column["cells"], object) if isinstance(column, dict) else get(column)
                for name, column in stored.items()
            }
        )


PLAIN, ARRAY, TABLE = Form(), _Array(), _Table()


@dataclass(frozen=True)
class _Container(Form):
    item: Form

    @property
    def parts(self) -> list[Form]:
        return [self.item]


class Many(_Container):
    """A tuple, as a list."""

    def _dump(self, value: Any, put: Put) -> Any:
        return [self.item.dump(each, put) for each in value]

    def _load(self, stored: Any, get: Get) -> Any:
        return tuple(self.item.load(each, get) for each in stored)


class Named(_Container):
    """A dictionary whose keys are text, as an object."""

    def _dump(self, value: Any, put: Put) -> Any:
        return {name: self.item.dump(each, put) for name, each in value.items()}

    def _load(self, stored: Any, get: Get) -> Any:
        return {name: self.item.load(each, get) for name, each in stored.items()}


@dataclass(frozen=True)
class Keyed(_Container):
    """A dictionary with other keys, as a list of [key, value]."""

    key: Form

    def _dump(self, value: Any, put: Put) -> Any:
        return [[self.key.dump(key, put), self.item.dump(each, put)] for key, each in value.items()]

    def _load(self, stored: Any, get: Get) -> Any:
        return {self.key.load(key, get): self.item.load(each, get) for key, each in stored}


@dataclass(frozen=True)
class Converted(Form):
    """A value that has a JSON form of its own."""

    to_json: Callable[[Any], Any]
    from_json: Callable[[Any], Any]

    def _dump(self, value: Any, put: Put) -> Any:
        return self.to_json(value)

    def _load(self, stored: Any, get: Get) -> Any:
        return self.from_json(stored)


class Record(Form):
    """An object with fixed keys. Each has its form, or (attribute, form) if the names differ."""

    def __init__(self, build: Callable[..., Any], /, **keys: Form | tuple[str, Form]) -> None:
        self.build = build
        self.keys = {key: about if isinstance(about, tuple) else (key, about) for key, about in keys.items()}

    def _dump(self, value: Any, put: Put) -> Any:
        return {key: form.dump(getattr(value, name), put) for key, (name, form) in self.keys.items()}

    def attributes(self, stored: Mapping[str, Any], get: Get) -> dict[str, Any]:
        """What is stored, by attribute: for a class that is stored in several parts."""
        return {name: form.load(stored[key], get) for key, (name, form) in self.keys.items() if key in stored}

    def _load(self, stored: Any, get: Get) -> Any:
        return self.build(**self.attributes(stored, get))

    @property
    def parts(self) -> list[Form]:
        return [form for _, form in self.keys.values()]


class OneOf(Form):
    """Any of several records, told apart by the key `type`."""

    def __init__(self, **records: Record) -> None:
        self.records = records

    def _dump(self, value: Any, put: Put) -> Any:
        name, record = next(pair for pair in self.records.items() if pair[1].build is type(value))
        return {"type": name, **record.dump(value, put)}

    def _load(self, stored: Any, get: Get) -> Any:
        return self.records[stored["type"]].load(stored, get)

    @property
    def parts(self) -> list[Form]:
        return [*self.records.values()]


def plain(names: str) -> dict[str, Form]:
    """Keys of a `Record` that hold plain values, separated by spaces."""
    return dict.fromkeys(names.split(), PLAIN)


def arrays(names: str) -> dict[str, Form]:
    """Keys of a `Record` that hold arrays, separated by spaces."""
    return dict.fromkeys(names.split(), ARRAY)


SCAN_KEY = Converted(list, lambda parts: ScanKey(*parts))
ARTERY = Converted(list, lambda parts: Artery(*parts))
MESH = Record(Mesh, vertices=ARRAY, faces=ARRAY, values=Named(ARRAY), filling=ARRAY)
