"""Runs every benchmark, or those named, each in a process of its own.

Arguments that end in ``.json`` are published workspaces, which go to ``published``.
"""

import pkgutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def main() -> None:
    workspaces = [argument for argument in sys.argv[1:] if argument.endswith(".json")]
    names = [argument for argument in sys.argv[1:] if argument not in workspaces] or [
        module.name
        for module in pkgutil.iter_modules([str(FOLDER)])
        if module.name != "__main__"
        and "\ndef main(" in (FOLDER / f"{module.name}.py").read_text("utf-8")
    ]
    codes = []
    for name in names:
        arguments = workspaces if name == "published" else []
        command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
        codes.append(subprocess.run(command).returncode)
    sys.exit(any(codes))


if __name__ == "__main__":
    main()
