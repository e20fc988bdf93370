"""Output formats.

``view`` lays a summary out as a header and tables, which ``text`` and ``report`` render. ``tables``
builds the complete data frames, which ``spreadsheets`` encodes.
"""
