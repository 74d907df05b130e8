"""A real headless Chromium."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

# The first is the same engine without a browser's window, and takes half the CPU time.
BROWSERS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
# The default of 5 s is too short for a busy machine.
expect.set_options(timeout=60_000)


@asynccontextmanager
async def chromium():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        stop = pytest.fail if os.environ.get("DOPPELSIM_REQUIRE_BROWSER") else pytest.skip
        stop("no chromium or chrome is on PATH")
    async with async_playwright() as playwright:
        launched = await playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-gpu"])
        yield launched
        await launched.close()
