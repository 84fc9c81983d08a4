"""The reference tables, as inputs and a target."""

from tests.table_files import table_file
from treeport.tables.files import read_table


def reference(name, target, drop=()):
    table = read_table(table_file(name))
    inputs = {c.name: c.values for c in table.columns() if c.name not in (target, *drop)}
    return inputs, table.column(target).values
