"""Run the dashboard's server from any folder."""

from collections.abc import Sequence

import panel as pn

from limitlab import InputError, Model
from limitlab.model.counting import as_counting
from limitlab_dashboard.live.page import page
from limitlab_dashboard.live.session import Session
from limitlab_dashboard.state.fields import Values


def opening_values(model: Model) -> Values:
    """The fields that make the page open on a model."""
    found = as_counting(model)
    if found is None or (found.sigma_s and found.sigma_b and found.shape_s != found.shape_b):
        raise InputError("the dashboard shows one count, with one signal and one background")
    control = {"background": "control", "m": found.m, "tau": found.tau}
    return {
        **{name: getattr(found, name) for name in ("n", "s", "b", "sigma_s", "sigma_b")},
        **({"background": "estimate"} if found.m is None else control),
        "constraint": found.shape_s if found.sigma_s else found.shape_b,
    }


def serve(
    *,
    model: Model | None,
    address: str,
    port: int,
    show: bool,
    num_procs: int,
    prefix: str,
    origins: Sequence[str],
) -> None:
    """Serve until interrupted. Pages may connect from this machine, `address` and `origins`."""
    start = None if model is None else opening_values(model)
    Session(start).frame()  # so that the first visitor does not wait for HoloViews
    own = [f"{host}:{port}" for host in ("localhost", "127.0.0.1", address) if ":" not in host]
    pn.serve(
        lambda: page(start),
        address=address,
        port=port,
        show=show,
        num_procs=num_procs,
        prefix=prefix,
        websocket_origin=[*dict.fromkeys([*own, *origins])],
    )
