"""`carotidmap run`: the whole analysis with no display."""

import getpass
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from carotidmap import __version__
from carotidmap.cli.arguments import SETTINGS, chosen, flag, settings_of
from carotidmap.cli.output import REPORT, check_writable, write_all
from carotidmap.cli.preparing import load_libraries, making_initial_maps, mapped_elsewhere
from carotidmap.cli.progress import progress
from carotidmap.cli.summary import print_summary
from carotidmap.core.errors import InputError
from carotidmap.core.files import is_project
from carotidmap.core.forking import can_fork, while_waiting
from carotidmap.core.manifest import Manifest
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import FORK_THRESHOLD
from carotidmap.figures.choices import FigureChoices, choices_from_data, read_figure_choices
from carotidmap.findings.analysis import Analysis, conclude
from carotidmap.findings.plan import Plan
from carotidmap.findings.rescans import mapped_like, with_rescan_error
from carotidmap.readers.manifests.files import read_manifest
from carotidmap.storage.exports import PROJECT, check_results_folder
from carotidmap.storage.filenames import check_not_input
from carotidmap.storage.plan_file import read_plan, write_plan
from carotidmap.storage.project import open_project, read_choices, written_by
from carotidmap.storage.results_folder import locked
from carotidmap.storage.studies import load_study
from carotidmap.study.corrections import blinded_since, check_unblinded, logged_since, save_corrections
from carotidmap.study.corrections_file import read_log
from carotidmap.study.decisions import OF_STUDY, WHOLE_STUDY, Correction, now
from carotidmap.study.kinds import kind_named
from carotidmap.study.mapping import extend, map_study
from carotidmap.study.model import MappedStudy, Study
from carotidmap.study.optimising import optimise
from carotidmap.study.settings import STATISTICAL


def main(options: Namespace) -> None:
    choices, figures = chosen(options, SETTINGS), not options.no_figures
    _check_options(options, choices)
    with locked(options.output), progress() as monitor:
        plan, figure_choices = _plan(options), _figure_choices(options)
        source = _source(options.study, monitor)
        rescans = options.rescan_study and _source(options.rescan_study, monitor)
        for manifest in map(_manifest, filter(None, (source, rescans))):
            check_results_folder(manifest, options.output, options.export, [REPORT] if figures else [])
        if options.write_plan:
            _check_plan_file(options.write_plan, _manifest(source))
        source = _unblinded(source, options)
        mapped = _extended(source, options, monitor) if options.frozen else _mapped(source, options, monitor)
        del source  # a large project's old maps need not stay in memory
        mapped = replace(mapped, settings=replace(mapped.settings, **chosen(options, STATISTICAL)))
        plan = plan.checked(mapped)  # before the optimiser takes its time
        if figures and figure_choices != FigureChoices():
            from carotidmap.figures.layouts import check_choices

            check_choices(mapped, plan, figure_choices)
        if rescans:
            if isinstance(rescans, Manifest):
                rescans = load_study(rescans, skip_bad=options.skip_bad, monitor=monitor)
            settings = with_rescan_error(mapped.settings, mapped_like(rescans, mapped, monitor))
            mapped = replace(mapped, settings=settings)
        with making_initial_maps(mapped, figures):
            mapped = optimise(mapped, monitor)
        analysis = _with_origins(conclude(mapped, monitor, plan=plan), options)
        write_all(analysis, options.output, monitor, figures, options.export, figure_choices)
        if options.write_plan:
            options.write_plan.parent.mkdir(parents=True, exist_ok=True)
            write_plan(plan, options.write_plan)
    print_summary(analysis, options.output, figures)


def _check_options(options: Namespace, choices: dict[str, Any]) -> None:
    settings_of(options)
    if options.rescan_study and "rescan_sd" in choices:
        raise InputError("give --rescan-sd or --rescan-study, not both")
    if options.frozen and (fixed := [name for name in choices if name not in STATISTICAL]):
        raise InputError(f"a frozen project keeps its settings, so {flag(fixed[0])} cannot be given")
    check_writable(options.output)
    project = options.output / PROJECT
    for path in filter(None, (options.study, options.frozen, options.rescan_study)):
        if path.exists() and project.exists() and path.samefile(project):
            raise InputError("the results would replace this project; write to another folder", file=path)


def _check_plan_file(path: Path, manifest: Manifest) -> None:
    """`--write-plan` replaces a plan, and no other file."""
    check_not_input(manifest, path)
    check_writable(path.parent)
    try:
        if path.exists():
            read_plan(path)
    except InputError:
        raise InputError(
            "this is not a plan, and would be replaced; choose another name", file=path
        ) from None


def _source(path: Path, monitor: Monitor) -> MappedStudy | Manifest:
    return open_project(path, monitor) if is_project(path) else read_manifest(path)


def _manifest(source: MappedStudy | Manifest) -> Manifest:
    return source if isinstance(source, Manifest) else source.study.manifest


def _unblinded(source: MappedStudy | Manifest, options: Namespace) -> MappedStudy | Manifest:
    """Refuse a blind study before any work, unless the options unblind it. That goes into its log."""
    if isinstance(source, Manifest):
        study = Study(source, {}, corrections=read_log(source))
    else:
        study = source.study.logged(*blinded_since(source.study))
    if not study.blind or not options.unblind:
        check_unblinded(study)
        return source
    study = study.logged(
        Correction(WHOLE_STUDY, "unblind", options.unblind, now(), reviewer=getpass.getuser())
    )
    save_corrections(study)
    return source if isinstance(source, Manifest) else replace(source, study=study)


def _mapped(source: MappedStudy | Manifest, options: Namespace, monitor: Monitor) -> MappedStudy:
    """A project keeps its own settings, and its maps too unless an option changes them."""
    choices = chosen(options, SETTINGS)
    if isinstance(source, MappedStudy):
        if not options.fresh and set(choices) <= set(STATISTICAL):
            return source
        previous = None if options.fresh else source
        return map_study(
            source.study, replace(source.settings, **choices), previous=previous, monitor=monitor
        )
    cohort, figures = len(source.records) >= FORK_THRESHOLD, not options.no_figures
    while_waiting(partial(load_libraries, cohort, figures))
    if figures and not cohort and can_fork():
        kind_named(source.kind)  # its modules are imported once, for both processes
        return mapped_elsewhere(partial(_read_and_mapped, source, options), monitor)
    return _read_and_mapped(source, options, monitor)


def _read_and_mapped(source: Manifest, options: Namespace, monitor: Monitor) -> MappedStudy:
    previous = None if options.fresh else _earlier_run(source, options.output / PROJECT, monitor)
    study = load_study(
        source, skip_bad=options.skip_bad, previous=previous.study if previous else None, monitor=monitor
    )
    return map_study(study, settings_of(options), previous=previous, monitor=monitor)


def _earlier_run(manifest: Manifest, project: Path, monitor: Monitor) -> MappedStudy | None:
    """The output folder's project, if this version made it from the same manifest."""
    with suppress(InputError):
        if written_by(project) == __version__:
            found = open_project(project, monitor)
            if (found.study.manifest.path, found.study.manifest.kind) == (manifest.path, manifest.kind):
                return found
    return None


def _extended(source: MappedStudy | Manifest, options: Namespace, monitor: Monitor) -> MappedStudy:
    frozen = open_project(options.frozen, monitor)
    if _manifest(source).kind != frozen.study.manifest.kind:
        raise InputError(f"this project is a {frozen.study.manifest.kind} study", file=options.frozen)
    if isinstance(source, MappedStudy):
        return extend(frozen, source.study, monitor)
    study = load_study(source, skip_bad=options.skip_bad, previous=frozen.study, monitor=monitor)
    return extend(frozen, study, monitor)


def _plan(options: Namespace) -> Plan:
    """The plan of `--plan`, or else that of the project, with what the other options change."""
    projects = [path for path in (options.study, options.frozen) if path and is_project(path)]
    plan = read_plan(options.plan) if options.plan else read_choices(projects[0])[0] if projects else Plan()
    changes: dict[str, Any] = {}
    if options.visits:
        changes |= {"outcome": None, "visits": options.visits}
    if options.per_year:
        changes |= {"outcome": "rate", "visits": options.visits or ()}
    if options.covariate:
        changes |= {"covariate": options.covariate, "arms": ()}
    if options.arms and len(options.arms) > 1 and not options.covariate:
        changes["covariate"] = ""
    given = chosen(options, ("arms", "adjust", "primary", "secondary"))
    return replace(plan, **changes | {name: value for name, value in given.items() if value is not None})


def _figure_choices(options: Namespace) -> FigureChoices:
    """Those of `--figure-choices`, or else those that were saved with the project."""
    if options.figure_choices:
        return read_figure_choices(options.figure_choices)
    projects = [path for path in (options.study, options.frozen) if path and is_project(path)]
    saved = read_choices(projects[0])[1].get("figures") if projects else None
    return choices_from_data(saved or {})


def _with_origins(analysis: Analysis, options: Namespace) -> Analysis:
    """Adds a notice for each other study that the results depend on, and each decision that they lack."""
    notices = list(analysis.findings.notices)
    if is_project(options.study):
        manifest = analysis.study.manifest.path
        notices += [
            f"The decision {entry} was made after this project was saved, and is not applied. "
            f"Run {manifest} to apply it."
            for entry in logged_since(analysis.study)
            if entry.action not in ("reviewed", *OF_STUDY)
        ]
    if options.rescan_study:
        notices.append(f"The rescan SD was estimated from {options.rescan_study}.")
    if options.frozen:
        notices.append(f"The template and the earlier maps are those of {options.frozen}.")
    return replace(analysis, findings=replace(analysis.findings, notices=tuple(notices)))
