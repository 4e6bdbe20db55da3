"""Values from outside the package, each with its source."""

import json
from pathlib import Path


def known(name):
    """The rows of ``tests/data/<name>.jsonl``."""
    path = Path(__file__).parents[1] / "data" / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
