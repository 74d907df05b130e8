"""report.html: one file that opens offline."""

from simulator.views.html.page import Extension, render_report

__all__ = ["Extension", "render_report"]
