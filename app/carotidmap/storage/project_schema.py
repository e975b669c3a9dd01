"""What a project's three documents hold. docs/formats.md explains each key.

To store a new field, add its key here or in its kind's schema, and give the field a default for older files.
"""

from carotidmap.core.correspondence import Correspondence, Registration
from carotidmap.core.errors import Problem
from carotidmap.core.manifest import Manifest, ScanRecord, Source
from carotidmap.core.schema import (
    ARRAY,
    ARTERY,
    PLAIN,
    SCAN_KEY,
    TABLE,
    Converted,
    Keyed,
    Many,
    Named,
    Record,
    arrays,
    plain,
)
from carotidmap.core.surface import MappedSurface, Maps
from carotidmap.core.truth import TruePlaces
from carotidmap.correspondence.quality import Quality
from carotidmap.findings.artery_result import ArteryResult, FocalChange, Interval, Plaque
from carotidmap.findings.contrasts import Contrast
from carotidmap.findings.defaults import TABLES, Findings
from carotidmap.findings.groups import GroupResult
from carotidmap.findings.trial import LearnedRegion
from carotidmap.storage.plan_file import plan_from_data, plan_to_data
from carotidmap.study.corrections_file import from_entries, to_entry
from carotidmap.study.kinds import StudyKind
from carotidmap.study.model import Layout, MappedStudy, Study
from carotidmap.study.runs import Run, Scores
from carotidmap.study.settings import Settings

# `supplied`: what the user gave or decided.

SEGMENTATION = Record(
    Source, **plain("file outer inner outer_label inner_label component_labels units repeat reader")
)
ROW = Record(
    ScanRecord,
    key=SCAN_KEY,
    segmentations=("sources", Many(SEGMENTATION)),
    **plain("order date group image image_scale ica bifurcation"),
    covariates=Named(PLAIN),
)
SUPPLIED = Record(
    Study,
    manifest=Record(
        Manifest,
        **plain("kind path visits notices"),
        scans=("records", Many(ROW)),
        truth=Keyed(Record(TruePlaces, **arrays("points rest")), SCAN_KEY),
    ),
    review=("corrections", Converted(lambda log: [to_entry(entry) for entry in log], from_entries)),
)
SETTINGS = Record(
    Settings,
    **plain(
        "method thickness thickness_weight spacing cca_length ica_length landmarks master_surface master"
    ),
    **plain("modes max_iterations tolerance measure rescan_sd rescan_mean_sd permutations"),
)
PLAN = Converted(plan_to_data, plan_from_data)


def traced(kind: StudyKind) -> Record:
    """The geometry as it was read, which stands in for the input files."""
    return Record(
        Study,
        geometry=("scans", Keyed(kind.scan_form, SCAN_KEY)),
        unreadable=("skipped", Keyed(Many(Record(Problem, **plain("cause subject file"))), SCAN_KEY)),
        stamps=Keyed(PLAIN, SCAN_KEY),
        fingerprints=Keyed(PLAIN, SCAN_KEY),
        seconds=PLAIN,
    )


# `computed`: what can be made again from the other two.

CHART = Record(
    MappedSurface, **arrays("position covered pose inner repeats slope"), values=Named(ARRAY), first_row=PLAIN
)
REGISTRATION = Record(Registration, **arrays("residuals seconds deformations"), doubt=PLAIN)
WARPS = Record(
    Correspondence,
    **arrays("displacement history eigenvalues coefficients"),
    **plain("reason finished evaluations master"),
)
MAPS = Record(Maps, **arrays("shapes poses inner areas thickness_se thickness_df"), values=Named(ARRAY))


def computed(kind: StudyKind) -> Record:
    layout = Record(
        Layout,
        **plain("computed_by thickness eigenvalue_cut frozen notices"),
        template=kind.template_form,
        scans=("keys", Many(SCAN_KEY)),
        geometry=("scans", Many(kind.scan_form)),
        charts=("surfaces", Many(CHART)),
        flags=Keyed(PLAIN, SCAN_KEY),
        registrations=Keyed(REGISTRATION, ARTERY),
        unconfirmed=Many(ARTERY),
        stamps=Keyed(PLAIN, ARTERY),
    )
    return Record(
        MappedStudy, layout=layout, warps=("correspondence", WARPS), maps=MAPS, seconds=Named(PLAIN)
    )


QUALITY = Record(
    Quality,
    **arrays("compactness compactness_se generalisation generalisation_se specificity specificity_se"),
)
SCORES = Record(Scores, **plain("visit_mismatch distorted_cells true_error"))
RUNS = Many(
    Record(
        Run,
        **plain("number evaluations reason"),
        settings=SETTINGS,
        history=ARRAY,
        scores=SCORES,
        quality=QUALITY,
    )
)

INTERVAL = Converted(
    lambda each: [float(each.value), float(each.lower), float(each.upper)], lambda three: Interval(*three)
)
ONE_ARTERY = Record(
    ArteryResult,
    **plain(
        "scans unit verdict sentence smallest_detectable diffuse_significant years doubts error_model notes"
    ),
    **arrays("estimate lower upper significant se df detectable plaque_labels"),
    diffuse=INTERVAL,
    mean_change=INTERVAL,
    focal=Many(Record(FocalChange, **plain("landmark place area p"), peak=INTERVAL)),
    plaques=Many(
        Record(
            Plaque,
            **plain("landmark place peak area length volume status"),
            change=INTERVAL,
            volume_change=INTERVAL,
        )
    ),
)
GROUP = Record(
    GroupResult,
    contrast=Record(Contrast, **plain("outcome visits arms covariate adjust")),
    **plain("description unit subjects arms permutations exact notes"),
    **arrays("effect se lower upper effect_size n p p_published se_published values cluster_map"),
    clusters=TABLE,
)
LEARNED = Record(LearnedRegion, **arrays("mask values"), **plain("subjects treated_mean control_mean sd p"))
FINDINGS = Record(
    Findings,
    group=GROUP,
    learned=LEARNED,
    arteries=Keyed(ONE_ARTERY, ARTERY),
    **plain("notices basis"),
    **{name: TABLE for name in TABLES if name != "clusters"},
)
