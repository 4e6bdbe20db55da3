"""From the address that visitors type to the entries that Bokeh's websocket allowlist needs."""

import re
from argparse import ArgumentTypeError

_HOST = re.compile(r"(?:\*|[a-z0-9_-]+)(?:\.(?:\*|[a-z0-9_-]+))*\.?")


def allowlist_entries(text: str) -> list[str]:
    """The ``host:port`` patterns that match the browsers at an address.

    A browser leaves its scheme's usual port out of its origin. Bokeh lower-cases that origin and
    reads a missing port as 80, even for HTTPS.

    >>> allowlist_entries("https://Lab.test/limits"), allowlist_entries("lab.test:443")
    (['lab.test:80'], ['lab.test:80', 'lab.test:443'])
    """
    if (address := text.strip().lower()) == "*":
        return ["*"]
    scheme, rest = address.split("://", 1) if "://" in address else ("", address)
    if scheme not in ("", "http", "https"):
        raise ArgumentTypeError(f"{text!r} must begin with http://, https:// or the host")
    place = re.split("[/?#]", rest)[0]
    if place.startswith("[") or place.count(":") > 1:
        raise ArgumentTypeError(f"{text!r}: IPv6 addresses cannot be matched: use a name or IPv4")
    name, colon, digits = place.partition(":")
    if not (host := _as_browsers_send(name)):
        raise ArgumentTypeError(f"{text!r} needs one host, as in lab.example.org:5006")
    if colon and not (re.fullmatch("[0-9]{1,5}", digits) and 1 <= int(digits) <= 65535):
        raise ArgumentTypeError(f"the port in {text!r} must be a number from 1 to 65535")
    port = int(digits or 80)
    if port == 443 and scheme != "http":
        # With no scheme, this is likely HTTPS, but may be plain HTTP on that port.
        return [f"{host}:80"] if scheme else [f"{host}:80", f"{host}:443"]
    return [f"{host}:{port}"]


def _as_browsers_send(name: str) -> str | None:
    """The host in ASCII, or None if it is not one."""
    try:
        host = name.encode("idna").decode()
    except UnicodeError:
        return None
    return host if _HOST.fullmatch(host) else None
