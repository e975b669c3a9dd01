"""Makes docs/images/unfolding.png from a simulated artery: `python -m tests.gui.unfolding_picture`."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

import carotidmap as cm
from carotidmap.core.arrays import unit
from carotidmap.study.loading import study_from

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "unfolding.png"
DESIGN = cm.Design(subjects=1, seed=3, visits=1, repeats=1, noise=0, repositioning=0, change=0)
CCA_CUT, ICA_CUT, INK, GREY = "#e67700", "#d6336c", "#212529", (0.78, 0.79, 0.81)
COLOURS, RANGE = colormaps["viridis"], Normalize(0, 3)
SECTIONS = {"A": 5.0, "B": -8.0}  # s, in mm
TURN, RISE = np.radians(18), np.radians(12)
RIGHT = np.array([np.cos(TURN), np.sin(TURN), 0])
TOWARD_EYE = np.array([np.sin(TURN) * np.cos(RISE), -np.cos(TURN) * np.cos(RISE), np.sin(RISE)])
SCREEN = np.column_stack([RIGHT, np.cross(TOWARD_EYE, RIGHT)])


class Artery:
    def __init__(self):
        cohort = cm.simulate(DESIGN)
        mapped = cm.map_study(study_from(cohort.manifest, cohort.tracings), cm.Settings(ica_length=12))
        self.template, self.unmapped = mapped.template, mapped.kind.context(mapped, 0)
        self.wall, self.lumen = mapped.maps.shapes[0], mapped.maps.inner[0]
        self.thickness = mapped.maps.thickness[0]
        self.r, self.s = self.template.points.T
        self.cuts = {
            CCA_CUT: (self.s <= 0) & (self.r == self.r.min()),
            ICA_CUT: (self.s >= 0) & (self.r == 0),
        }

    def ring(self, level):
        """The landmarks round the artery at one level, from the cut back to the cut."""
        row = np.flatnonzero(self.s == self.s[np.abs(self.s - level).argmin()])
        return np.r_[row, row[0]]


def note(axes, text, at, offset, colour=INK):
    line = {"arrowstyle": "-", "color": colour, "shrinkB": 0, "linewidth": 0.9}
    axes.annotate(
        text, at, offset, textcoords="offset points", color=colour, ha="center", va="center", arrowprops=line
    )


def draw_surface(axes, artery):
    cells, unmapped = artery.template.grid.cells, artery.unmapped
    triangles = np.concatenate([artery.wall[cells], unmapped.vertices[unmapped.faces]])
    mapped_colours = COLOURS(RANGE(artery.thickness[cells].mean(1)))[:, :3]
    colours = np.concatenate([mapped_colours, np.tile(GREY, (len(unmapped.faces), 1))])
    normals = unit(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]))
    colours *= 0.6 + 0.4 * np.abs(np.nan_to_num(normals) @ TOWARD_EYE)[:, None]
    depth = triangles.mean(1) @ TOWARD_EYE
    depth[len(cells) :] -= 0.3  # the map lies over the grey wall where they overlap
    order = [at for at in np.argsort(depth) if np.isfinite(depth[at])]
    axes.add_collection(PolyCollection(triangles[order] @ SCREEN, color=colours[order], linewidth=0.3))
    on_screen = artery.wall @ SCREEN
    for colour, cut in artery.cuts.items():
        axes.plot(*on_screen[cut].T, color=colour, linewidth=2.5)
    for name, level in SECTIONS.items():
        ring = artery.wall[artery.ring(level)]
        front = np.where(((ring - ring.mean(0)) @ TOWARD_EYE > 0)[:, None], ring @ SCREEN, np.nan)
        axes.plot(*front.T, color="white", linewidth=1, linestyle=":")
        axes.text(*(ring @ SCREEN)[(ring @ RIGHT).argmax()] + [0.8, 0], name, weight="bold", va="center")
    for name, end in artery.template.open_ends(artery.wall, unmapped).items():
        end = end @ SCREEN
        height = end[:, 1].min() - 1.4 if name == "CCA" else end[:, 1].max() + 1.2
        axes.text(end[:, 0].mean(), height, name, ha="center", va="center")
    axes.plot(0, 0, "o", color="white", markeredgecolor=INK)
    note(axes, "Bifurcation", (0, 0), (-72, -22))
    note(axes, "Cut along\nthe CCA", on_screen[artery.ring(-13)[0]], (-68, 0), CCA_CUT)
    note(axes, "Cut along\nthe ICA", on_screen[artery.ring(10)[0]], (-22, 66), ICA_CUT)
    axes.set(xlim=(-15, 15), ylim=(-24, 22), aspect="equal")
    axes.axis("off")


def draw_section(axes, artery, name):
    ring = artery.ring(SECTIONS[name])
    middle = artery.wall[ring, :2].mean(0)
    wall, lumen = artery.wall[ring, :2] - middle, artery.lumen[ring, :2] - middle
    wedges = np.stack([wall[:-1], wall[1:], lumen[1:], lumen[:-1]], 1)
    axes.add_collection(PolyCollection(wedges, color=COLOURS(RANGE(artery.thickness[ring[:-1]]))))
    for boundary in (wall, lumen):
        axes.plot(*boundary.T, color=INK, linewidth=0.8)
    in_ica = SECTIONS[name] > 0
    cut = wall[0] + np.outer([-0.9, 1.6], unit(lumen[0] - wall[0]))
    axes.plot(*cut.T, color=ICA_CUT if in_ica else CCA_CUT, linewidth=2.5)
    for r in (5, 10, 15) if in_ica else (-10, 0, 10):
        point = wall[np.abs(artery.r[ring] - r).argmin()]
        note(axes, f"r = {r}".replace("-", "−"), point, 24 * unit(point))
    axes.text(*lumen.mean(0), "Lumen", ha="center", va="center", size=9)
    axes.text(-8, 6.5, f"{name}  {'ICA' if in_ica else 'CCA'}", weight="bold")
    axes.set(xlim=(-8, 8), ylim=(-7, 7.5), aspect="equal")
    axes.axis("off")


def draw_map(axes, artery):
    template = artery.template
    cells, (eca, ica) = template.grid, template.widths
    values = artery.thickness[cells.cells].mean(1)
    painted = PolyCollection(cells.corners, array=values, cmap=COLOURS, norm=RANGE, edgecolor="face")
    axes.add_collection(painted)
    bottom, top = artery.s.min(), artery.s.max()
    axes.vlines([-eca, ica], bottom, 0, CCA_CUT, linewidth=3)
    axes.vlines([0, ica], 0, top, ICA_CUT, linewidth=3)
    axes.plot([-eca, 0, ica], [0, 0, 0], "o", color="white", markeredgecolor=INK)
    for name, level in SECTIONS.items():
        axes.hlines(level, 0 if level > 0 else -eca, ica, "white", linewidth=1, linestyle=":")
        axes.text(ica + 0.8, level, name, weight="bold", va="center")
    axes.text(ica / 2, top - 2, "ICA", color="white", ha="center")
    axes.text((ica - eca) / 2, bottom + 2.5, "CCA", color="white", ha="center")
    axes.text(-eca / 2, 1, "The ECA leaves\nhere, and is\nnot mapped", ha="center", va="bottom")
    axes.set(xlim=(-eca - 1.5, ica + 2.5), ylim=(bottom - 1, top + 1), aspect="equal")
    axes.set(xlabel=template.axis_labels[0], ylabel=template.axis_labels[1])
    axes.spines[["top", "right"]].set_visible(False)
    return painted


def main():
    artery = Artery()
    with rc_context({"font.size": 10.5}):
        figure = Figure((11.5, 5), layout="constrained")
        parts = figure.subfigures(1, 3, width_ratios=(3.1, 2.5, 5.6))
        titles = (
            "1. The wall is cut open",
            "2. r runs round each ring",
            "3. The straightened rings make the map",
        )
        for part, title in zip(parts, titles, strict=True):
            part.suptitle(title, weight="bold", size=11)
        draw_surface(parts[0].add_axes((0, 0, 1, 0.93)), artery)
        for axes, name in zip(parts[1].subplots(2), SECTIONS, strict=True):
            draw_section(axes, artery, name)
        axes = parts[2].subplots()
        parts[2].colorbar(draw_map(axes, artery), label="VWT (mm), simulated artery", shrink=0.6)
        figure.savefig(PICTURE, dpi=120)


if __name__ == "__main__":
    main()
