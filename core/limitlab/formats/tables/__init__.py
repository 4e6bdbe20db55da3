"""A model as five tables of text, in which rows can be changed, pasted, added and removed.

Every edit gives a new model, or raises `InputError`. Whatever refers to a row follows it: a new
name spreads to the effects and correlations, and those of a removed row go with it.
"""

from limitlab.formats.tables.channels import Counts, Yields, new_model
from limitlab.formats.tables.kinds import TABLES
from limitlab.formats.tables.nuisances import Correlations, Effects, Nuisances
from limitlab.formats.tables.sideband import measure_in_sideband
from limitlab.formats.tables.table import Cells, Column, Table

__all__ = [
    "TABLES",
    "Cells",
    "Column",
    "Correlations",
    "Counts",
    "Effects",
    "Nuisances",
    "Table",
    "Yields",
    "measure_in_sideband",
    "new_model",
]
