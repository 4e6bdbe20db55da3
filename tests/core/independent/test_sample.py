"""A quick sample of the campaign in docs/validation.md."""

import json

import pytest

import limitlab as ll
from tests.core.independent import campaign
from tests.core.independent.families import CYCLE, reordered, workspace

# Seeds with a second minimum that changes a limit, from each of the small families.
HARD = [3, 22, 31, 47, 59, 71]


def _limits(written):
    result = ll.asymptotic_cls(ll.loads(json.dumps(written)))
    return result.observed, result.expected[2]


@pytest.mark.parametrize("seed", HARD)
def test_limits_are_those_of_an_independent_fit(seed):
    reference = campaign.asymptotic_reference(seed, effort=1)
    expected = reference["observed"], reference["median"]
    assert _limits(workspace(seed)) == pytest.approx(expected, rel=campaign.TOLERANCE)


@pytest.mark.parametrize("seed", range(len(CYCLE)))
def test_limits_do_not_depend_on_the_order_of_a_workspace(seed):
    written = workspace(seed)
    assert _limits(reordered(written)) == pytest.approx(_limits(written), rel=campaign.TOLERANCE)


def test_settling_mends_a_wrong_reference():
    right = campaign.asymptotic_reference(0, effort=1)
    mended = campaign.settled({"case": 0, "observed": 1.0, "median": 1.0, "fits": {}})
    assert mended["observed"] == pytest.approx(right["observed"], rel=campaign.TOLERANCE)
