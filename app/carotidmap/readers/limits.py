"""The largest input that is read. Each limit is checked before the memory is asked for."""

from typing import NamedTuple

from carotidmap.core.errors import InputError


class Limit(NamedTuple):
    most: int
    what: str

    def check(self, count: float) -> None:
        if count > self.most:
            raise InputError(f"it has {count:,.0f} {self.what}; the limit is {self.most:,}")


FILE_BYTES = Limit(2_000_000_000, "bytes")
TABLE_BYTES = Limit(250_000_000, "bytes")
VOXELS = Limit(1_100_000_000, "voxels")
MESHED_VOXELS = Limit(150_000_000, "voxels in the box round the chosen labels")
POINTS = Limit(5_000_000, "points")
FACES = Limit(10_000_000, "faces")
SCANS = Limit(5_000, "scans")
ROWS = Limit(100_000, "rows")
FILES = Limit(100_000, "files")
