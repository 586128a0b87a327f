"""The catalog: an index of the current works, which follows the routed topics into a SQLite file.

Start with `following`, which keeps it current, and `snapshot`, which queries it. This package imports numpy,
so commands import it only when they need it.
"""
