"""pyhf workspaces, read as pyhf 0.7 reads them."""

import json
import logging
from array import array
from collections import Counter
from typing import Any

import numpy as np

from limitlab.errors import InputError, unknown
from limitlab.formats.checks import (
    LineError,
    as_list,
    as_name,
    as_record,
    as_table,
    check_parsable,
    within,
)
from limitlab.formats.draft import Draft, Sample
from limitlab.formats.workspace_modifiers import SETTINGS, Modifiers
from limitlab.model.constraints import MAX_COUNT
from limitlab.model.model import Model, check_size
from limitlab.model.values import check_values

log = logging.getLogger("limitlab")


def read_workspace(text: str, measurement: str | None = None) -> Model:
    """The model of a workspace under one of its measurements, by default the first."""
    document, modifier_names = _parse(text)
    if "patches" in as_table(document, "a pyhf workspace"):
        raise InputError("this is a patch set: apply it to its workspace with pyhf patchset apply")
    top = as_record(
        document, "a pyhf workspace", ["channels", "observations", "measurements"], ["version"]
    )
    if top.get("version", "1.0.0") != "1.0.0":
        raise InputError(f"workspace version {top['version']!r:.20} is not supported: 1.0.0 is")
    channels = _by_name(top["channels"], "channel", ["samples"])
    observations = _by_name(top["observations"], "observation", ["data"])
    counts = {}
    for name in channels:
        with within(f"channel {name!r}"):
            if name not in observations:
                raise InputError("there is no observation of this name")
            counts[name] = as_list(observations[name]["data"], "the observed data")
    check_size(sum(map(len, counts.values())), 0)
    poi, settings = _measurement(top["measurements"], measurement)
    fixed = {name for name, setting in settings.items() if setting.get("fixed")}
    check_size(0, len(modifier_names - fixed - {poi}))
    draft, modifiers = Draft(), Modifiers(poi)
    for name, channel in channels.items():
        with within(f"channel {name!r}"):
            _read_channel(name, counts[name], channel["samples"], draft, modifiers)
    with np.errstate(over="ignore", invalid="ignore"):  # Process refuses a rate that overflowed.
        modifiers.finish(settings, draft)
        model = draft.model()
    if unused := [name for name in observations if name not in channels]:
        log.warning("no channel uses the observations %.200r", unused)
    if unused := [name for name in settings if name not in modifiers.names]:
        log.warning("no modifier uses the parameter settings %.200r", unused)
    return model


def _parse(text: str) -> tuple[object, set[str]]:
    """The document, and the names of its modifiers, by which too large a model is refused early."""
    check_parsable(text, ":")
    names = set()

    def to_table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(table := dict(pairs)) < len(pairs):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"the key {key!r:.40} is given twice in one object")
        if "type" in table and isinstance(name := table.get("name"), str):
            names.add(name)
        # Nearly all of a large file is these lists. Packed, they take a quarter of the room.
        for key in ("hi_data", "lo_data") if "hi_data" in table else ():
            if isinstance(values := table.get(key), list) and set(map(type, values)) == {float}:
                table[key] = array("d", values)
        return table

    try:
        return json.loads(text, object_pairs_hook=to_table, parse_int=float), names
    except RecursionError:
        raise InputError("the brackets are nested too deeply") from None
    except json.JSONDecodeError as error:
        raise LineError(
            error.lineno, f"this is not valid JSON: {error.msg} (column {error.colno})"
        ) from None


def _by_name(
    value: object, kind: str, required: list[str], optional: tuple[str, ...] = ()
) -> dict[str, dict[str, Any]]:
    records = {}
    for position, item in enumerate(as_list(value, f"the {kind}s"), 1):
        with within(f"{kind} {as_table(item, f'each {kind}').get('name', position)!r:.60}"):
            record = as_record(item, "it", ["name", *required], optional)
            if as_name(record["name"], "its name") in records:
                raise InputError("the name is used twice")
        records[record["name"]] = record
    return records


def _measurement(value: object, name: str | None) -> tuple[str, dict[str, dict[str, Any]]]:
    """The parameter of interest, and the settings of the parameters by name."""
    if not (measurements := _by_name(value, "measurement", ["config"])):
        raise InputError("the workspace has no measurement")
    if name is None:
        name, first = next(iter(measurements.items()))
        if any(other["config"] != first["config"] for other in measurements.values()):
            log.warning("using the first of the measurements %.200r", list(measurements))
    if name not in measurements:
        raise unknown("measurement", name, measurements)
    with within(f"measurement {name!r}"):
        config = as_record(measurements[name]["config"], "config", [], ["poi", "parameters"])
        if not config.get("poi"):
            raise InputError(
                "there is no parameter of interest: set poi to the signal's normfactor"
            )
        settings = _by_name(config.get("parameters", []), "parameter", [], SETTINGS)
        return as_name(config["poi"], "poi"), settings


def _read_channel(
    name: str, counts: list[Any], samples: object, draft: Draft, modifiers: Modifiers
) -> None:
    records = _by_name(samples, "sample", ["data"], ("modifiers",))
    if not (counts and records):
        raise InputError("it needs at least one bin and one sample")
    draft.counts[name] = check_values("an observed count", counts, 0, MAX_COUNT)
    for process, record in records.items():
        with within(f"sample {process!r}"):
            rates = as_list(record["data"], "data, like the observation,", len(counts))
            sample = Sample(name, process, False, check_values("a yield", rates, 0, MAX_COUNT))
            modifiers.read(sample, as_list(record.get("modifiers", []), "modifiers"))
        draft.samples.append(sample)
