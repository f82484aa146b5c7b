"""Self-contained HTML reports."""

from blindpress.studies.report.blocks import Block, Figure, Gallery, Heading, Link, Table, Text, Verdict
from blindpress.studies.report.drawing import Line, bars, chart, photo, stretched
from blindpress.studies.report.page import prepare, render

__all__ = [
    "Block",
    "Figure",
    "Gallery",
    "Heading",
    "Line",
    "Link",
    "Table",
    "Text",
    "Verdict",
    "bars",
    "chart",
    "photo",
    "prepare",
    "render",
    "stretched",
]
