"""report.html: one file that opens offline."""

from simulator.views.html.page import render_report

__all__ = ["render_report"]
