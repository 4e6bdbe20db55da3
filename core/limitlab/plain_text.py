"""Keeping users' names as text in terminals and spreadsheets."""


def printable(text: str) -> str:
    r"""The text on one line, with control characters spelt out.

    >>> print(printable("top\x1b[2J"))
    top\x1b[2J
    """
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def csv_cell(value: object) -> object:
    """A value for `csv.writer`: text that a spreadsheet would run as a formula gets a leading '.

    >>> csv_cell("=1+1"), csv_cell(-1.5)
    ("'=1+1", -1.5)
    """
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text
