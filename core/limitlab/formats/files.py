"""Reading and saving models, whatever their format."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from limitlab.errors import InputError
from limitlab.formats.checks import LineError
from limitlab.formats.datacard import read_datacard
from limitlab.formats.toml_reader import read_toml
from limitlab.formats.toml_writer import write_toml
from limitlab.formats.workspace import read_workspace
from limitlab.model.holding import Whole, check_held, hold
from limitlab.model.model import Model, check_model

__all__ = ["MAX_BYTES", "Whole", "dumps", "load", "load_whole", "loads", "loads_whole", "save"]

# Enough for the most effects as histograms of shifts, with all their digits.
MAX_BYTES = 200_000_000
_MAX_MESSAGE = 400

_JSON = re.compile(r'\s*+\{\s*+["\'}]')
_DATACARD = re.compile(r"^[^\S\n]*+(?:imax|observation|process|rate)[^\S\n]++[^=\s]", re.I | re.M)
_TOML = re.compile(r"""^[ \t]*+(?:\[++[ \t"']*+(?:channel|nuisance)|\w++[ \t]*+=)""", re.I | re.M)


def load(path: str | os.PathLike[str], *, measurement: str | None = None) -> Model:
    """Read a model from our own TOML, a Combine datacard or a pyhf workspace.

    The format is recognised from the content. `measurement` picks one of a workspace's
    measurements by name; the default is the first, as in pyhf. Nuisances in a TOML file's [held]
    table come back folded into the rates.
    """
    return hold(*load_whole(path, measurement=measurement))


def load_whole(path: str | os.PathLike[str], *, measurement: str | None = None) -> Whole:
    """As :func:`load`, but the held nuisances stay in the model, with their values beside it."""
    file = _path(path)
    with _errors_of(str(file)):
        return _read(_text(_content(file)), measurement)


def loads(data: str | bytes, *, name: str = "", measurement: str | None = None) -> Model:
    r"""As :func:`load`, from a file's content. Errors begin with `name`.

    >>> loads("version = 1\n[channels.SR]\nn = 3\nsignals = { higgs = 2 }").channels[0].n
    3.0
    """
    return hold(*loads_whole(data, name=name, measurement=measurement))


def loads_whole(data: str | bytes, *, name: str = "", measurement: str | None = None) -> Whole:
    """As :func:`load_whole`, from a file's content."""
    with _errors_of(name):
        return _read(_text(data), measurement)


@contextmanager
def _errors_of(name: str) -> Iterator[None]:
    """Begin any error with the file's name and the line, and keep it short."""
    try:
        yield
    except InputError as error:
        line = f"line {error.line}" if isinstance(error, LineError) else ""
        place, cause = ", ".join(filter(None, (name, line))), str(error)
        if len(cause) > _MAX_MESSAGE:
            cause = f"{cause[: _MAX_MESSAGE // 2]} … {cause[-_MAX_MESSAGE // 2 :]}"
        raise InputError(f"{place}: {cause}" if place else cause) from None


def dumps(model: Model, *, held: Mapping[str, float] | None = None) -> str:
    """The model as TOML text, from which :func:`loads` makes an equal model.

    `held` gives the values of nuisances that are switched off. They stay in the text, and
    :func:`loads` holds them at those values.
    """
    values = check_held(check_model(model), {} if held is None else held)
    hold(model, values)  # Refuse now what could not be read back.
    text = write_toml(model, values)
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise InputError("a name in the model is not valid Unicode: rename it") from None
    if size > MAX_BYTES:
        raise InputError(
            f"the model takes {size / 1e6:.1f} MB as TOML, and no file above "
            f"{MAX_BYTES / 1e6:g} MB can be read back: store it with pickle"
        )
    return text


def save(
    model: Model, path: str | os.PathLike[str], *, held: Mapping[str, float] | None = None
) -> None:
    """Write the model as TOML. If that fails, a file already at `path` stays as it was."""
    data = dumps(model, held=held).encode()
    file = _path(path)
    try:
        _replace(Path(os.path.realpath(file)), data)
    except OSError as error:
        raise InputError(f"{file}: cannot be written: {error.strerror or error}") from None


def _replace(file: Path, data: bytes) -> None:
    if file.exists() and not (file.is_file() and os.access(file, os.W_OK)):
        raise OSError("it is not a writable file")
    draft = file.with_name(f".limitlab-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as stream:
            if file.exists():
                shutil.copymode(file, draft)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or re.search(r"[\0\n]", str(path)):
        raise InputError(f"{path!r:.60} is not a file's path; for its content, use loads or dumps")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on "~x.txt")


def _content(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def _text(data: object) -> str:
    if not isinstance(data, str | bytes):
        raise InputError(f"expected text or bytes, not {data!r:.60}; for a path, use load")
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    if len(raw) > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES / 1e6:g} MB")
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise LineError(line, "this is not UTF-8 text: save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _read(text: str, measurement: str | None) -> Whole:
    if _JSON.match(text):
        return Whole(read_workspace(text, measurement), {})
    if measurement is not None:
        raise InputError("only a pyhf workspace has measurements to choose from")
    if _DATACARD.search(text):
        return Whole(read_datacard(text), {})
    if _TOML.search(text):
        return read_toml(text)
    if '"channels"' in text:
        return Whole(read_workspace(text), {})
    if not text.strip():
        raise InputError("the file is empty")
    raise InputError("this is not a Limit Lab TOML model, a Combine datacard or a pyhf workspace")
