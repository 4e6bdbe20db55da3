import pytest

import limitlab as ll
from tests.core.known_values import known

QUANTITIES = {
    "z_hybrid": lambda model, cl: ll.significance(model, "hybrid").z,
    "z_asymptotic": lambda model, cl: ll.significance(model).z,
    "hybrid_cls": lambda model, cl: ll.hybrid_cls(model, cl).observed,
    "shortest_credible_interval": lambda model, cl: ll.bayesian(model, cl).interval,
}


@pytest.mark.parametrize("row", known("likelihood"))
def test_likelihood(row):
    fit = ll.profile(ll.counting(**row["model"]))
    for name in {"t", "t_tilde", "b_profiled"} & set(row):
        tolerance = row["tolerance"]
        assert getattr(fit, name)(row["mu"]) == pytest.approx(
            row[name], rel=tolerance, abs=tolerance
        )


@pytest.mark.parametrize("row", known("limits"))
def test_limits(row):
    for name in {"hybrid_cls", "bayesian", "asymptotic_cls"} & set(row):
        result = getattr(ll, name)(ll.counting(**row["model"]), row["cl"])
        assert result.observed == pytest.approx(row[name], rel=1e-8)
        if f"{name}_expected" in row:
            assert result.expected == pytest.approx(row[f"{name}_expected"], rel=1e-8)


@pytest.mark.parametrize("row", known("published"))
def test_published(row):
    value = QUANTITIES[row["quantity"]](ll.counting(**row["model"]), row.get("cl"))
    assert value == pytest.approx(row["value"], abs=row["tolerance"])
