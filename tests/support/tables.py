"""Reading a frame without a sampling design."""

from ivpoly.data.reader import read_source


def read_table(*arguments, **options):
    return read_source(*arguments, **options).table
