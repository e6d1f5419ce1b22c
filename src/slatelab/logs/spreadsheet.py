"""CSV files for spreadsheets."""

from functools import partial

from slatelab.files import write_table

write_csv = partial(write_table, bom=True)
