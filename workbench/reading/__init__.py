"""One reader for a user's own table: a DataFrame, or a CSV, TSV or xlsx file as people save them.

>>> import pandas as pd
>>> table = read(pd.DataFrame({"Mass ": ["1,5", "2"]}), {"mass": Number("mass", above=0)})
>>> table["mass"].tolist()
[1.5, 2.0]
"""

from workbench.reading.columns import Date, Label, Number
from workbench.reading.options import FileOptions, Source
from workbench.reading.table import Table, read

__all__ = ["Date", "FileOptions", "Label", "Number", "Source", "Table", "read"]
