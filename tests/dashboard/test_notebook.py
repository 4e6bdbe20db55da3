from pathlib import Path

import holoviews as hv
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import limitlab as ll
from limitlab_dashboard import notebook

EXAMPLE = Path(__file__).parents[2] / "examples" / "limits.ipynb"


def test_the_example_runs_and_shows_tables_plots_and_the_explorer():
    cells = NotebookClient(nbformat.read(EXAMPLE, 4), timeout=180).execute().cells
    _, *outputs = (cell.outputs for cell in cells if cell.cell_type == "code")
    assert not [x for each in outputs for x in each if x.output_type == "stream"]
    hybrid, bayes, curve, pair, explorer = (each[-1].data["text/html"] for each in outputs)
    limit = ll.hybrid_cls(ll.counting(n=5, b=3.2, sigma_b=0.3)).observed
    for table in hybrid, bayes:
        assert table.startswith("<table>")
        assert f"<td>{limit:.7f}"[:9] in table
    assert [html.count('"name":"Figure"') for html in (curve, pair)] == [1, 2]
    assert "ReactiveESM" in explorer


@pytest.mark.parametrize("name", notebook.plots())
def test_every_plot_is_an_overlay_that_bokeh_draws(name, caplog):
    overlay = notebook.plot(name, n=7, b=3.2, sigma_b=0)
    assert len(hv.render(overlay, backend="bokeh").renderers) == len(overlay) > 0
    assert not caplog.records


def test_a_model_and_keywords_give_the_same_experiment():
    given = {"n": 5, "b": 3.2, "s": 2, "sigma_b": 0.3}
    curves = notebook.plot("posterior", ll.counting(**given)), notebook.plot("posterior", **given)
    np.testing.assert_array_equal(*(x.Curve.Posterior.array() for x in curves))


def test_a_general_model_is_never_passed_over_for_the_opening_experiment():
    model = ll.Model([ll.channel(name, 3, {"signal": 1}, {"other": 2}) for name in "ab"])
    with pytest.raises(ll.InputError, match=r"count_distribution shows a single count.*cls_curve"):
        notebook.plot("count_distribution", model)
    for name in "model_cls", "cls_curve":
        mu, cls = notebook.plot(name, model).Curve.Hybrid.array().T
        np.testing.assert_allclose(cls, ll.hybrid_cls(model).cls(mu))
    mu, density = notebook.plot("posterior", model).Curve.Posterior.array().T
    np.testing.assert_allclose(density, ll.bayesian(model).pdf(mu))
    for name, of in ("statistic", lambda t: t), ("likelihood_ratio", lambda t: np.exp(-t / 2)):
        free, _ = (x for x in notebook.plot(name, model) if "(μ)" in x.label or "_μ" in x.label)
        mu, values = free.array()[free.array()[:, 0] >= 0].T
        np.testing.assert_allclose(values, of(ll.profile(model).t(mu)), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("posteror", {}, "did you mean posterior"),
        ("posterior", {"sigmab": 0.1}, "did you mean sigma_b"),
        ("posterior", {"cl": 95}, "cl=95 cannot be used"),
    ],
)
def test_mistakes_are_named(name, given, message):
    with pytest.raises(ll.InputError, match=message):
        notebook.plot(name, **given)
