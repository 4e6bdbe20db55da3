"""Fuzz the address parser: ``uv run python -m tools.fuzz_address [--seconds 180] [--seed 0]``.

Every address must give, promptly, a state that its own address reopens, and a one-line refusal for
each value that was not used. One example of each kind of failure is kept in a temporary folder.
"""

import argparse
import base64
import logging
import random
import sys
import tempfile
import time
import traceback
import warnings
import zlib
from collections import Counter
from typing import Any
from urllib.parse import quote

import param

from limitlab_dashboard.state.document import EXAMPLES, example
from limitlab_dashboard.state.experiment import values_of
from limitlab_dashboard.views import visit
from limitlab_dashboard.views.visit import Visit
from tools.fuzz_files import NUMBERS, ROOT, SLOW_SECONDS, WORDS, mutate

# With those that an address does not hold, and must pass over.
_NAMES = list(values_of(Visit()))
ESCAPES = ["%", "%%", "%0", "%00", "%0A", "%ff", "%ED%A0%80", "%E2%80%AE", "+", "&", "=", "?", ";"]
FILES = [file for file in sorted((ROOT / "tests/data").iterdir()) if file.suffix != ".jsonl"]
MODELS = [*(example(x).toml for x in EXAMPLES), *(file.read_text("utf-8") for file in FILES)]


def _model(rng: random.Random) -> str:
    if rng.random() < 0.15:
        return rng.choice([*EXAMPLES, "tab.none", "tab.0123abcd", "tab.é", "tab.", "z."])
    text = rng.choice(MODELS)
    for _ in range(rng.choice([0, 1, 1, 2])):
        text = mutate(text, MODELS, rng)
    title = rng.choice(["A model", "", rng.choice(WORDS)])
    content = f"{title}\n{text}".encode() * rng.choice([1] * 30 + [0, 2, 1000])
    if rng.random() < 0.05:
        content = rng.randbytes(4) + content[: rng.randrange(2000)]
    return "z." + base64.urlsafe_b64encode(zlib.compress(content, 1)).decode().rstrip("=")


def _value(parameter: Any, rng: random.Random) -> str:
    if rng.random() < 0.15:
        return rng.choice(WORDS)
    match parameter:
        case param.Number():
            anywhere = rng.uniform(0, 12), 10 ** rng.uniform(-330, 13)
            return str(rng.choice([*(parameter.bounds or ()), rng.choice(NUMBERS), *anywhere]))
        case param.Selector():
            return str(rng.choice([*parameter.objects]))
        case param.Boolean():
            return rng.choice(["true", "false", " TRUE"])
        case param.ClassSelector(name="model"):
            return _model(rng)
    return ".".join(str(rng.randrange(12)) for _ in range(rng.choice([0, 1, 3, 6001])))


def address(rng: random.Random) -> str:
    """A query with a few values, which may then be damaged as a mail program or a hand would."""
    names = rng.choices(_NAMES, k=rng.choice([1, 3, 8, 40]))
    names += ["model", "off"] * (rng.random() < 0.3)
    pairs = [f"{name}={quote(_value(Visit.param[name], rng))}" for name in names]
    if rng.random() < 0.2:
        pairs += [
            "view=lessons",
            *(f"{x}={_value(Visit.param[x], rng)}" for x in ("lesson", "step")),
        ]
    query = "?" + "&".join(pairs)
    for _ in range(rng.choice([0, 0, 1, 3])):
        at, lost = rng.randrange(len(query) + 1), rng.choice([0, 0, 1, 5, len(query)])
        query = query[:at] + rng.choice(["", *ESCAPES, rng.choice(WORDS)]) + query[at + lost :]
    return query


def _state(opened: Visit) -> object:
    rest = visit.address(values_of(opened) | {"model": visit.DEFAULTS["model"]})
    return rest, opened.model.model, opened.model.title


def outcome(query: str) -> str:
    """Whether all of the address was used, or else what went wrong."""
    start = time.process_time()
    try:
        first, second = Visit(), Visit()
        messages = first.open(query).values()
        if time.process_time() - start > SLOW_SECONDS:
            return "FAULT: slow"
        if not all(x.isprintable() for x in messages):
            return "FAULT: a message is not one printable line"
        if any(len(x) > 1000 for x in messages):
            return "FAULT: a message is too long to read"
        if second.open(visit.address(values_of(first))) or _state(second) != _state(first):
            return "FAULT: the state's own address does not reopen it"
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if "limitlab" in f.filename]
        return f"FAULT: {type(error).__name__} at {frames[-1].filename}:{frames[-1].lineno}"
    linked = ", with a packed model" * first.model.address.startswith("z.")
    return ("refused in part" if messages else "used") + linked


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("error")
    logging.disable(logging.WARNING)
    rng, counts = random.Random(args.seed), Counter[str]()
    end = time.monotonic() + args.seconds
    while time.monotonic() < end:
        counts[found := outcome(query := address(rng))] += 1
        if found.startswith("FAULT") and counts[found] == 1:
            with tempfile.NamedTemporaryFile(prefix="limitlab-fuzz-", delete=False) as kept:
                kept.write(query.encode())
            print(f"{found}: {kept.name}", flush=True)
    print(*(f"{count:9,} {kind}" for kind, count in counts.most_common()), sep="\n")
    return any(kind.startswith("FAULT") for kind in counts)


if __name__ == "__main__":
    sys.exit(main())
