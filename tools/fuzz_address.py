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
from urllib.parse import quote

from limitlab_dashboard.live.session import Session
from limitlab_dashboard.state.address import write_address
from limitlab_dashboard.state.document import EXAMPLES, example
from limitlab_dashboard.state.fields import Choice, Field, Number, Switch
from limitlab_dashboard.state.table import FIELDS
from tools.fuzz_files import NUMBERS, ROOT, SLOW_SECONDS, WORDS, mutate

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


def _value(field: Field, rng: random.Random) -> str:
    if rng.random() < 0.15:
        return rng.choice(WORDS)
    match field:
        case Number():
            anywhere = rng.uniform(0, 12), 10 ** rng.uniform(-330, 13)
            return str(rng.choice([field.low, field.high, rng.choice(NUMBERS), *anywhere]))
        case Choice():
            return rng.choice([*field.options])
        case Switch():
            return rng.choice(["true", "false", " TRUE"])
        case Field(name="model"):
            return _model(rng)
    return ".".join(str(rng.randrange(12)) for _ in range(rng.choice([0, 1, 3, 1001])))


def address(rng: random.Random) -> str:
    """A query with a few fields, which may then be damaged as a mail program or a hand would."""
    names = rng.choices([*FIELDS], k=rng.choice([1, 3, 8, 40]))
    names += ["model", "off"] * (rng.random() < 0.3)
    pairs = [f"{name}={quote(_value(FIELDS[name], rng))}" for name in names]
    if rng.random() < 0.2:
        pairs += ["view=lessons", *(f"{x}={_value(FIELDS[x], rng)}" for x in ("lesson", "step"))]
    query = "?" + "&".join(pairs)
    for _ in range(rng.choice([0, 0, 1, 3])):
        at, lost = rng.randrange(len(query) + 1), rng.choice([0, 0, 1, 5, len(query)])
        query = query[:at] + rng.choice(["", *ESCAPES, rng.choice(WORDS)]) + query[at + lost :]
    return query


def _opened(query: str) -> Session:
    session = Session()
    session.handle([("open", "address", query)])
    return session


def _state(session: Session) -> object:
    document = session.lab["model"]
    rest = write_address({**session.lab.values, "model": FIELDS["model"].default})
    return rest, document.model, document.title


def outcome(query: str) -> str:
    """Whether all of the address was used, or else what went wrong."""
    start = time.process_time()
    try:
        first = _opened(query)
        if time.process_time() - start > SLOW_SECONDS:
            return "FAULT: slow"
        if not all(x.message.isprintable() for x in first.refusals.values()):
            return "FAULT: a message is not one printable line"
        if any(len(x.message) > 1000 for x in first.refusals.values()):
            return "FAULT: a message is too long to read"
        second = _opened(write_address(first.lab.values))
        if second.refusals or _state(second) != _state(first):
            return "FAULT: the state's own address does not reopen it"
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if "limitlab" in f.filename]
        return f"FAULT: {type(error).__name__} at {frames[-1].filename}:{frames[-1].lineno}"
    linked = ", with a packed model" * first.lab["model"].address.startswith("z.")
    return ("refused in part" if first.refusals else "used") + linked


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
