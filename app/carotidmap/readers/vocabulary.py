"""The words by which researchers name sides, boundaries and branches."""

from collections.abc import Iterable

UNITS = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
SIDES = dict.fromkeys(["left", "l", "lt", "lh", "lcca", "lica", "leca"], "left") | dict.fromkeys(
    ["right", "r", "rt", "rh", "rcca", "rica", "reca"], "right"
)
BRANCHES = {side + branch: branch for branch in ("cca", "ica", "eca") for side in ("", "l", "r")} | {
    "common": "cca",
    "internal": "ica",
    "external": "eca",
}
INNER = {"lumen", "lumina", "luminal", "lib", "inner", "endo", "endocardium", "white"}
OUTER = {"wall", "outerwall", "vesselwall", "mab", "adventitia", "outer", "epi", "epicardium", "pial"}
LEVEL = {"bifurcation", "bif"}
TISSUES = (
    dict.fromkeys(["calcification", "calcifications", "calcium", "calcified", "calc"], "calcification")
    | dict.fromkeys(["lipid", "necrotic", "lrnc"], "lipid")
    | dict.fromkeys(["haemorrhage", "hemorrhage", "iph"], "haemorrhage")
)
PLAQUE = {"plaque", "plaques", "fibrous", "noncalcified", *TISSUES}
FILLER = {"carotid", "carotids", "artery", "vessel", "boundary", "contour", "contours", "surface", "mesh"} | {
    "seg",
    "segmentation",
    "segmentations",
    "mask",
    "masks",
    "label",
    "labels",
    "labelmap",
    "model",
    "of",
    "the",
}


def only(meanings: dict[str, str], words: Iterable[str]) -> str:
    """The one meaning that the words have between them; "" if they have none or several."""
    found = {meanings[word] for word in words if word in meanings}
    return found.pop() if len(found) == 1 else ""


def role(words: Iterable[str]) -> str:
    """ "inner", "outer" or "": which boundary the words name. An inner wall is the inner boundary."""
    found = set(words)
    if "inner" in found:
        found.discard("wall")
    return only(dict.fromkeys(INNER, "inner") | dict.fromkeys(OUTER, "outer"), found)


def tissue(words: list[str]) -> str:
    """The component that a segment's name gives, "plaque" for any other part of a plaque, or else ""."""
    if role(words) or not PLAQUE & set(words):
        return ""
    return "plaque" if {"non", "not", "no"} & set(words) else only(TISSUES, words) or "plaque"
