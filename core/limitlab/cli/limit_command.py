"""`limitlab limit`: every method on every model, with each failure kept to its own entry."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import limitlab as ll
from limitlab.cli.limit_output import METHODS, WRITERS, Record
from limitlab.errors import check_level
from limitlab.likelihood.likelihood import likelihood_of
from limitlab.plain_text import printable


@dataclass(frozen=True)
class Request:
    """The options that hold for every model."""

    cl: float
    flat_in: Any
    measurement: str | None

    def __post_init__(self) -> None:
        check_level(self.cl)


def run(source: Sequence[str] | Mapping[str, Any], request: Request, form: str) -> int:
    """Print the results for some files, or for the arguments of `counting`; return the status."""
    records: list[Record] = []
    try:
        if isinstance(source, Mapping):
            records.append({"counting": dict(source)} | _results(ll.counting(**source), request))
        else:
            records.extend(_file_results(file, request) for file in _progress(source))
    finally:
        # After Ctrl-C too: what is finished is worth keeping.
        if records:
            WRITERS[form](records, sys.stdout)
    problems = [problem for record in records for problem in _problems(record)]
    sys.stdout.flush()
    for problem in problems:
        print(f"limitlab: {printable(problem)}", file=sys.stderr)
    return 1 if problems else 0


def _progress(files: Sequence[str]) -> Iterable[str]:
    if len(files) < 2 or not sys.stderr.isatty():
        return files
    from tqdm import tqdm

    bar: Iterable[str] = tqdm(files, unit="file", leave=False)
    return bar


def _file_results(file: str, request: Request) -> Record:
    try:
        with _warnings_name(file):
            model = ll.load(file, measurement=request.measurement)
    except ll.InputError as error:
        return {"file": file, "failure": str(error)}
    return {"file": file} | _results(model, request)


@contextmanager
def _warnings_name(file: str) -> Iterator[None]:
    handler = logging.StreamHandler()
    names = {"file": printable(file)}
    handler.setFormatter(logging.Formatter("limitlab: %(file)s: %(message)s", defaults=names))
    logging.getLogger("limitlab").addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger("limitlab").removeHandler(handler)


def _results(model: ll.Model, request: Request) -> Record:
    cl, flat_in = request.cl, request.flat_in
    return {
        "cl": cl,
        "flat_in": flat_in,
        "channels": len(model.channels),
        "bins": len(model.bins),
        "nuisances": len(model.nuisances),
        "signal_events": _signal_events(model),
        "hybrid_cls": _read(lambda: ll.hybrid_cls(model, cl=cl), "observed", "error", "expected"),
        "bayesian": _read(lambda: ll.bayesian(model, cl=cl, flat_in=flat_in), "observed", "error"),
        "asymptotic_cls": _read(lambda: ll.asymptotic_cls(model, cl=cl), "observed", "expected"),
        "significance": _read(lambda: ll.significance(model), "z", "p_value"),
    }


def _signal_events(model: ll.Model) -> float:
    likelihood = likelihood_of(model)
    return float(likelihood.yields(likelihood.nominal[None])[0].sum())


def _read(method: Callable[[], object], *members: str) -> Record:
    """The members of a method's result, as far as they exist, and else the reason."""
    found: Record = {}
    try:
        result = method()
        for member in members:
            value = getattr(result, member)
            found[member] = list(map(float, value)) if member == "expected" else float(value)
    except ll.LimitLabError as error:
        found["no_answer"] = str(error)
    except Exception as error:  # A fault on one model must not lose a whole scan.
        found["failure"] = f"{type(error).__name__}: {error}"
    return found


def _problems(record: Record) -> Iterator[str]:
    if "failure" in record:
        yield record["failure"]
        return
    name = f"{record['file']}: " if "file" in record else ""
    for method in (*METHODS, "significance"):
        if "failure" in record[method]:
            yield f"{name}{method} failed: {record[method]['failure']}"
    if not any("observed" in record[method] for method in METHODS):
        yield f"{name}no method has a limit for this model"
