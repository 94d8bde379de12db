"""Bytes to readings and back: CGATS, CxF3, tables and the data inside ICC profiles."""

from qcd.formats.argyll import write_ti3
from qcd.formats.errors import FormatError, Incomplete, LayoutMismatch
from qcd.formats.exports import write_layout, write_pulls
from qcd.formats.layouts import apply_layout, read_layout
from qcd.formats.limits import MAX_BYTES, MAX_PATCHES
from qcd.formats.names import scan_name
from qcd.formats.patches import CountedIds
from qcd.formats.places import placed
from qcd.formats.reader import read, read_file, require_measurements
from qcd.formats.spots import NamedColour, Tint, read_spot_library
from qcd.formats.writer import write_cgats, write_table
from qcd.formats.xml_writer import Pull, write_ted

__all__ = [
    "MAX_BYTES",
    "MAX_PATCHES",
    "CountedIds",
    "FormatError",
    "Incomplete",
    "LayoutMismatch",
    "NamedColour",
    "Pull",
    "Tint",
    "apply_layout",
    "placed",
    "read",
    "read_file",
    "read_layout",
    "read_spot_library",
    "require_measurements",
    "scan_name",
    "write_cgats",
    "write_layout",
    "write_pulls",
    "write_table",
    "write_ted",
    "write_ti3",
]
