"""Fuzz the file readers: `uv run python tools/fuzz_files.py [--seconds 120] [FILE...]`.

Every mutated file must give, promptly, a one-line InputError or a model that survives saving.
One example of each kind of failure is kept in a temporary folder.
"""

import argparse
import logging
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import limitlab as ll

ROOT = Path(__file__).parents[1]
SLOW_SECONDS = 0.5
NUMBERS = ["0", "1", "-1", "-0", "0.5", "2", "1e-320", "1e-12", "1e12", "1e200", "1e999", "nan"]
SYNTAX = r"""
    inf -inf NaN Infinity - -- * ? / 1/ /1 0/0 1/2/3 -1/+1 -0/+0 [ ] [] [,] [0,0] [1,1] [-1,0]
    [[1],2] [!] [z-a] { } {} ( ) @0 @9 (@0/@0) (1/@0) (@0*1e308*1e308) = . , : # " "" ' \ "\ud800"
    null true false 1979-05-27 imax kmax bin process rate observation shapes FAKE é ² ٣ −
    lnN lnU gmN gmM trG rateParam param flatParam group effects order low high
    "normsys" "histosys" "shapesys" "staterror" "lumi" "normfactor" "shapefactor" "fixed" "bounds"
"""
WORDS = [*NUMBERS, *SYNTAX.split(), *"\n\r\t\x00\x1b\u2028\ufeff", "9" * 5000]
TOKEN = re.compile(r'"[^"\n]*"|[-+\w.]+|\s+|.')


def mutate(text: str, others: list[str], rng: random.Random) -> str:
    """The text with one line, token or bracketed value changed."""
    lines, tokens = text.split("\n"), TOKEN.findall(text) or [""]
    row = rng.randrange(len(lines))
    at = rng.choice([i for i, token in enumerate(tokens) if not token.isspace()] or [0])
    match rng.randrange(10):
        case 0:
            del lines[row]
            return "\n".join(lines)
        case 1:
            lines.insert(row, rng.choice(rng.choice([text, *others]).split("\n")))
            return "\n".join(lines)
        case 2 if groups := list(re.finditer(r"\[[^][]*\]|\{[^{}]*\}", text)):
            group = rng.choice(groups)
            new = rng.choice([rng.choice(WORDS), rng.choice(groups)[0]])
            return text[: group.start()] + new + text[group.end() :]
        case 3:
            tokens[at] = rng.choice(tokens)
        case 4:
            tokens[at] += rng.choice(WORDS)
        case 5:
            tokens[at] = tokens[at][:10] * rng.choice([0, 0, 0, 2, 2, 3000])
        case 6 | 7 if numbers := [i for i, token in enumerate(tokens) if token[-1:].isdigit()]:
            tokens[rng.choice(numbers)] = rng.choice(NUMBERS)
        case _:
            tokens[at] = rng.choice(WORDS)
    return "".join(tokens)


def outcome(text: str) -> str:
    """Whether the text gave a model or was refused, or else what went wrong."""
    start = time.process_time()
    try:
        try:
            model = ll.loads(text)
        except ll.InputError as error:
            model = None
            if not str(error).isprintable():
                return "FAULT: the message is not one printable line"
        if time.process_time() - start > SLOW_SECONDS:
            return "FAULT: slow"
        if model and ll.loads(ll.dumps(model)) != model:
            return "FAULT: saving changed the model"
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if "limitlab" in f.filename]
        return f"FAULT: {type(error).__name__} at {frames[-1].filename}:{frames[-1].lineno}"
    return "model" if model else "refused"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=[*(ROOT / "tests/data").iterdir()])
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("error")
    logging.disable(logging.WARNING)
    seeds = [file.read_text(encoding="utf-8") for file in sorted(args.files)]
    rng, counts = random.Random(args.seed), Counter[str]()
    end = time.monotonic() + args.seconds
    while time.monotonic() < end:
        text = rng.choice(seeds)
        for _ in range(rng.choice([1, 1, 2, 4])):
            text = mutate(text, seeds, rng)
        counts[found := outcome(text)] += 1
        if found.startswith("FAULT") and counts[found] == 1:
            with tempfile.NamedTemporaryFile(prefix="limitlab-fuzz-", delete=False) as kept:
                kept.write(text.encode())
            print(f"{found}: {kept.name}", flush=True)
    print(*(f"{count:9,} {kind}" for kind, count in counts.most_common()), sep="\n")
    return any(kind.startswith("FAULT") for kind in counts)


if __name__ == "__main__":
    sys.exit(main())
