"""The postures that an artery's registration found, as functions again."""

from collections.abc import Sequence
from functools import partial

from carotidmap.carotid.mapping.extent import Lengths, chart_for
from carotidmap.carotid.mapping.posture import RIPPLE_MODES, posture_of
from carotidmap.carotid.scan import CarotidScan
from carotidmap.core.correspondence import Registration
from carotidmap.correspondence.registration import Deformations
from carotidmap.study.kinds import Carry


def to_common_space(
    scans: Sequence[CarotidScan], registration: Registration, lengths: Lengths
) -> list[Carry]:
    """What undoes each visit's posture; nothing if other scans were registered, as in a frozen study."""
    heights = chart_for(scans, lengths).s
    posture = posture_of(scans, (heights[0], heights[-1]))
    family = Deformations(posture.functions, posture.mixing(), RIPPLE_MODES)
    if registration.deformations.shape != (len(scans), family.mixing.shape[2]):
        return []
    return [partial(family.to_common, coefficients=each) for each in registration.deformations]
