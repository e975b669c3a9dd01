"""The commands and their options. Nothing heavy is imported, so that `--help` is instant."""

from argparse import SUPPRESS, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from carotidmap import __version__
from carotidmap.core.errors import InputError
from carotidmap.study.settings import Settings

STUDY = "a manifest, a folder or a saved .carotid project"
SETTINGS = tuple(setting.name for setting in fields(Settings))
DESIGN: dict[str, tuple[Any, str]] = {
    "subjects": (10, "how many people"),
    "seed": (0, "the same seed gives the same cohort"),
    "change": (0.0, "peak of a focal thickening by the last visit, in mm"),
    "growth": ("inward", "which way the wall thickens: inward, outward or mixed"),
    "visits": (2, "visits, a year apart"),
    "repeats": (5, "tracings of each scan"),
    "arms": (1, "1 or 2; with two, only the treated arm changes"),
    "both_sides": (False, "give each person both arteries"),
    "noise": (0.15, "SD of each tracing's error, in mm"),
    "shared_error": (0.0, "SD of an error that a scan's tracings share, in mm"),
    "gain_error": (0.0, "SD of a thickness error that is the same all over a scan, in mm"),
    "error_length": (4.0, "distance over which errors are alike, in mm"),
    "heavy_tails": (False, "let errors now and then be far larger than their SD"),
    "side_wall_error": (1.0, "how many times larger errors are on the side walls"),
    "plaque_error": (1.0, "how many times larger errors are over plaque"),
    "repositioning": (1.0, "scales tilt, roll, bend and twist between visits"),
    "ica_angle_sd": (0.0, "SD of the ICA's angle from scan to scan, in degrees"),
    "ragged": (False, "let scans cover different lengths"),
    "slice_spacing": (1.0, "distance between slices, in mm"),
    "images": (False, "write an image of each scan, and its tracings as segmentations with components"),
}
"""The default and meaning of each field of a simulated cohort's `Design`."""


def parse(arguments: Sequence[str]) -> Namespace:
    """`command` names the module of this package that does the work; with no command it is the window."""
    parser = ArgumentParser(
        prog="carotidmap",
        usage="carotidmap [STUDY]\n       carotidmap COMMAND [options]",
        description="Maps of carotid wall thickness, its change and the significance of that change.\n"
        f"With no command, opens the window on STUDY: {STUDY}.",
        epilog="Exit status: 0 done, 2 bad input, 1 anything else. For research; not a medical device.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"CarotidMap {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", prog="carotidmap")

    def command(name: str, text: str) -> ArgumentParser:
        return commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")

    _demo(command("demo", "open the window on a simulated cohort and analyse it"))
    _run(command("run", "analyse a study with no display and write the results"))
    _check(command("check", "read every scan and list every problem, repair and doubt"))
    _simulate(command("simulate", "write a simulated cohort, its manifest and the truth"))
    _output(command("reproduce", "repeat the experiments of Chen and Chiu 2016 and Shi et al. 2007"))
    if len(arguments) > 1 or (arguments and (arguments[0] in commands.choices or arguments[0][:1] == "-")):
        return parser.parse_args(arguments)
    return Namespace(command="window", study=Path(arguments[0]) if arguments else None)


def chosen(options: Namespace, names: Sequence[str]) -> dict[str, Any]:
    """Those of the named options that were given."""
    return {name: getattr(options, name) for name in names if hasattr(options, name)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _output(parser: ArgumentParser, text: str = "the folder to write in", required: bool = True) -> None:
    parser.add_argument("-o", "--output", type=Path, required=required, metavar="DIR", help=text)


def _demo(parser: ArgumentParser) -> None:
    parser.add_argument("--layers", action="store_true", help="skull vaults in place of carotids")
    _output(parser, "write the results here and open no window", required=False)


def _check(parser: ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY", help=STUDY)
    _settings(parser)


def _run(parser: ArgumentParser) -> None:
    parser.usage = "carotidmap run STUDY -o DIR [options]"
    parser.add_argument("study", type=Path, metavar="STUDY", help=STUDY)
    _output(parser, "the folder for the results; those of an earlier run are replaced")
    add = parser.add_argument
    add("--no-figures", action="store_true", help="write no figures and no report")
    add("--figure-choices", type=Path, metavar="FILE", help="size, word and label figures as this file says")
    add(
        "--export",
        nargs="+",
        action="extend",
        default=[],
        choices=("xlsx", "mat", "vtp"),
        help="write these too",
    )
    add("--skip-bad", action="store_true", help="leave out scans that cannot be read, and record them")
    add("--unblind", metavar="REASON", help="unblind a study that was reviewed blind, and log that")
    add("--fresh", action="store_true", help="reuse nothing from an earlier run in DIR")
    add(
        "--frozen",
        type=Path,
        metavar="PROJECT",
        help="add STUDY's new scans to a finished project's template",
    )
    add(
        "--rescan-study",
        type=Path,
        metavar="STUDY",
        help="estimate the rescan SD from a study with no change",
    )

    about = "A project keeps its own plan. These options, and those of the contrast, change a part of it."
    add = parser.add_argument_group("analysis plan", about).add_argument
    add("--plan", type=Path, metavar="FILE", help="apply the plan in this text file")
    add("--primary", metavar="BIOMARKER", help="the primary endpoint, as wall_volume or wall_volume:Bulb")
    add(
        "--secondary",
        nargs="*",
        action="extend",
        metavar="BIOMARKER",
        help="endpoints corrected for their number",
    )
    add(
        "--write-plan", type=Path, metavar="FILE", help="write the plan, to edit or to apply to another study"
    )

    add = parser.add_argument_group("contrast", "What the group maps and the endpoints compare.").add_argument
    add("--visits", nargs="+", metavar="VISIT", help="the earlier and the later visit, or one for its values")
    add("--per-year", action="store_true", help="change a year, from dates or visits named like M12")
    add(
        "--arms",
        nargs="*",
        metavar="ARM",
        help="an arm and its reference, one arm alone, or none for everyone",
    )
    add("--covariate", default="", metavar="COLUMN", help="test the association with this covariate")
    add("--adjust", nargs="*", action="extend", metavar="COLUMN", help="covariates to adjust for")
    _settings(parser)


def _settings(parser: ArgumentParser) -> None:
    groups = {
        kind: parser.add_argument_group(f"settings{kind and f' of a {kind} study'}")
        for kind in ("", "carotid", "layer")
    }
    for setting in fields(Settings):
        about = setting.metadata
        default = "" if setting.default is None else f" Default: {setting.default}."
        placeholder = about.get("unit", "NAME" if about["type"] is str else "N").upper()
        groups[about.get("kind", "")].add_argument(
            flag(setting.name),
            type=about["type"],
            choices=about.get("choices"),
            default=SUPPRESS,
            metavar=None if "choices" in about else placeholder,
            help=(about["help"] + default).replace("%", "%%"),
        )


def _simulate(parser: ArgumentParser) -> None:
    _output(parser)
    parser.add_argument("--layers", action="store_true", help="skull vaults in place of carotids")
    for name, (default, text) in DESIGN.items():
        if default is False:
            parser.add_argument(flag(name), action="store_true", default=SUPPRESS, help=text)
        else:
            kind: Any = {"choices": ("inward", "outward", "mixed")} if name == "growth" else {"metavar": "N"}
            parser.add_argument(
                flag(name), type=type(default), default=SUPPRESS, help=f"{text} ({default})", **kind
            )


def settings_of(options: Namespace) -> Settings:
    """The defaults, with what was given. A refusal names the option as it is typed."""
    given = chosen(options, SETTINGS)
    for name, value in given.items():
        try:
            Settings(**{name: value})
        except InputError as error:
            raise InputError(str(error).replace(name, flag(name), 1)) from None
    return Settings(**given)
