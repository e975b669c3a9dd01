"""The two kinds of study, each with a module that builds its scans and lays them out."""

from types import ModuleType

from carotidmap.core.manifest import Kind


def stages_of(kind: Kind) -> ModuleType:
    """A module with `build_scan` and `lay_out`, imported only when a study needs it."""
    if kind == "layer":
        from carotidmap.study import layer_layout

        return layer_layout
    from carotidmap.study import carotid_layout

    return carotid_layout
