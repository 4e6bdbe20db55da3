"""The `limitlab` command. Each sub-command imports only what it needs, to start quickly."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from limitlab.cli.origins import allowlist_entries
from limitlab.errors import InputError, LimitLabError
from limitlab.plain_text import printable

COUNTING = ("n", "s", "b", "m", "tau", "sigma_s", "sigma_b", "constraint")
_OVERVIEW = """\
Limits, significances and sensitivity for counting experiments.

commands:
  limitlab [serve] [options]      open the dashboard
  limitlab serve FILE             open it on a model
  limitlab limit --n 5 --b 3.2    print the limits of one count
  limitlab limit FILE...          print the limits of models, datacards or workspaces

Each command takes --help."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(
            prog=f"limitlab {command}".strip(),
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"limitlab: {printable(message)} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _limit(words[1:]) if words[:1] == ["limit"] else _serve(words)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        return _fail(error.strerror or error)
    return status


def _fail(cause: object) -> int:
    print(f"limitlab: {printable(str(cause))}", file=sys.stderr)
    return 1


def _limit(words: list[str]) -> int:
    parser = _limit_parser()
    args = parser.parse_intermixed_args(words)
    numbers = {name: value for name in COUNTING if (value := getattr(args, name)) is not None}
    if args.files and numbers:
        parser.error(f"give either files or --{next(iter(numbers)).replace('_', '-')}, not both")
    if not args.files and "n" not in numbers:
        parser.error("give files, or --n with --b or --m")
    if args.measurement and not args.files:
        parser.error("--measurement needs a pyhf workspace")

    from limitlab.cli.limit_command import Request, run

    try:
        request = Request(args.cl, args.flat_in, args.measurement)
        return run(args.files or numbers, request, args.format)
    except InputError as error:
        parser.error(str(error))


def _fraction(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write a fraction, 0.3 for 30%, not {text!r}") from None


def _limit_parser() -> _Parser:
    parser = _Parser(
        "limit",
        "Print the hybrid CLs, Bayesian and asymptotic CLs upper limits on the signal strength,\n"
        "and the significance.",
    )
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="a TOML model, Combine datacard or pyhf workspace"
    )
    add = parser.add_argument_group("one count, in place of files").add_argument
    add("--n", type=float, help="events seen")
    add("--s", type=float, help="signal events at strength 1 (default: 1)")
    add("--b", type=float, help="estimated background events")
    add("--m", type=float, help="events seen in a control region, in place of --b")
    add("--tau", type=float, help="the control region's relative exposure (default: 1)")
    for side, yields in ("s", "signal"), ("b", "background"):
        text = f"relative width of the {yields}: 0.3 for 30%%"
        add(f"--sigma-{side}", f"--sigma_{side}", type=_fraction, metavar="WIDTH", help=text)
    shapes = ["lognormal", "gamma", "normal"]
    add("--constraint", type=str.lower, choices=shapes, help="shape of both (default: lognormal)")
    add = parser.add_argument
    add("--cl", type=_fraction, default=0.95, help="confidence level (default: 0.95)")
    text = "what the Bayesian prior is flat in (default: mu)"
    add("--flat-in", "--flat_in", choices=["mu", "yield"], default="mu", help=text)
    add("--measurement", metavar="NAME", help="a workspace's measurement (default: its first)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--format", choices=["table", "json", "csv"], help="(default: table)")
    for name in "json", "csv":
        add(f"--{name}", dest="format", action="store_const", const=name, help=f"--format {name}")
    parser.set_defaults(format="table")
    return parser


def _serve(words: list[str]) -> int:
    named = words[:1] == ["serve"]
    parser = _serve_parser(named)
    if words and not named and not words[0].startswith("-"):
        parser.error(f"unknown command {words[0]!r}: use serve or limit")
    args = parser.parse_args(words[named:])
    if args.version:
        from importlib.metadata import version

        print(f"limitlab {version('limitlab')}")
        return 0
    if not 0 <= args.port <= 65535:
        parser.error("--port must be between 0 and 65535")
    if args.num_procs is not None and args.num_procs < 0:
        parser.error("--num-procs must be at least 0")
    if args.num_procs not in (None, 1) and not hasattr(os, "fork"):
        parser.error("this system cannot fork: run one server for each core, behind a proxy")
    if args.measurement and args.file is None:
        parser.error("--measurement needs a pyhf workspace")

    # The matrices are small, so threads within NumPy would only spin on the visitors' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from limitlab.formats.files import load_whole

    try:
        model, held = (
            (None, {}) if args.file is None else load_whole(args.file, measurement=args.measurement)
        )

        from limitlab_dashboard.server.serve import serve

        serve(
            model=model,
            held=held,
            title=os.path.basename(args.file or ""),  # noqa: PTH119
            address=args.address,
            port=args.port,
            show=args.show,
            num_procs=args.num_procs,
            prefix=args.prefix,
            origins=args.origins,
        )
    except LimitLabError as error:
        return _fail(error)
    except OSError as error:
        remedy = ": choose another with --port" if error.errno == errno.EADDRINUSE else ""
        return _fail(
            f"cannot serve on {args.address}:{args.port}: {error.strerror or error}{remedy}"
        )
    return 0


def _serve_parser(named: bool) -> _Parser:
    parser = _Parser("serve", "Open the dashboard.") if named else _Parser("", _OVERVIEW)
    parser.set_defaults(file=None, measurement=None, version=False)
    add = parser.add_argument
    if named:
        add("file", nargs="?", metavar="FILE", help="a model, datacard or workspace to open")
        add("--measurement", metavar="NAME", help="a workspace's measurement (default: its first)")
    else:
        add("--version", action="store_true", help="print the version")
    add("--address", default="127.0.0.1", help="where to listen (default: 127.0.0.1)")
    add("--port", type=int, default=5006, help="(default: 5006)")
    add("--no-show", dest="show", action="store_false", help="do not open a browser")
    text = "server processes, 0 for one a core (default: that if others can connect, else 1)"
    add("--num-procs", type=int, metavar="N", help=text)
    add("--prefix", default="", metavar="PATH", help="serve under this path, behind a proxy")
    add(
        "--allow-websocket-origin",
        dest="origins",
        action="extend",
        type=allowlist_entries,
        default=[],
        metavar="HOST",
        help="a host[:port] or URL that visitors will type; may be repeated",
    )
    return parser
