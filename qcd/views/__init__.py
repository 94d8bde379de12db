"""Typed results that the commands, the pages and the Python API share."""
