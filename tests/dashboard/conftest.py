import warnings

import pytest


@pytest.fixture(autouse=True)
def _allow_bokeh_s_use_of_pandas():
    """Bokeh 3.9 gives pandas 3.1 a deprecated keyword for every Tabulator."""
    warnings.filterwarnings("ignore", "The inplace keyword", module="bokeh")
