"""Files for a visitor to save."""

from base64 import b64encode


def attachment(name: str, content: bytes) -> dict[str, str]:
    """What ``session.tell("download", ...)`` takes to make the browser save a file.

    >>> attachment("model.toml", b"n = 3")
    {'name': 'model.toml', 'base64': 'biA9IDM='}
    """
    return {"name": name, "base64": b64encode(content).decode()}
