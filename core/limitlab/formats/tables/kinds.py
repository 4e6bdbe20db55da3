"""The five tables by name."""

from collections.abc import Mapping

from limitlab.formats.tables.channels import Counts, Yields
from limitlab.formats.tables.nuisances import Correlations, Effects, Nuisances
from limitlab.formats.tables.table import Table

TABLES: Mapping[str, type[Table]] = {
    kind.__name__.lower(): kind for kind in (Counts, Yields, Nuisances, Effects, Correlations)
}
