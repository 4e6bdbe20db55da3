"""Runs every benchmark, or those named, each in a process of its own."""

import pkgutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def main() -> None:
    names = sys.argv[1:] or [
        module.name
        for module in pkgutil.iter_modules([str(FOLDER)])
        if module.name != "__main__"
        and "\ndef main(" in (FOLDER / f"{module.name}.py").read_text("utf-8")
    ]
    codes = [
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode for name in names
    ]
    sys.exit(any(codes))


if __name__ == "__main__":
    main()
