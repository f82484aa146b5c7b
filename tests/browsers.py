"""Headless Chromium, for pages on this machine."""

import io
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

PATIENCE = 300_000  # ms. A page may be waiting for kernels to compile, on a busy machine.
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
WINDOW = {"width": 1280, "height": 800}
PHONE = {"viewport": {"width": 390, "height": 800}, "device_scale_factor": 2, "has_touch": True, "is_mobile": True}

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="the program chromium is not installed")
expect.set_options(timeout=PATIENCE)


@contextmanager
def browser():
    with sync_playwright() as playwright, playwright.chromium.launch(**_launch_options()) as launched:
        yield launched


@contextmanager
def new_page(launched, **options):
    """An empty one, which shares nothing with any other."""
    with launched.new_context(**{"viewport": WINDOW} | options) as context:
        context.set_default_timeout(PATIENCE)
        yield context.new_page()


@contextmanager
def chromium(profile=None):
    """An empty page. With a `profile` folder, the browser keeps its history and caches there, as an owner's does."""
    if profile is None:
        with browser() as launched, new_page(launched) as page:
            yield page
        return
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch_persistent_context(profile, viewport=WINDOW, **_launch_options()) as context,
    ):
        context.set_default_timeout(PATIENCE)
        yield context.new_page()


def pixels_of(element):
    """As the browser draws it."""
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB"))


def _launch_options():
    return {"executable_path": shutil.which("chromium"), "args": [*OFFLINE, "--force-color-profile=srgb"]}
