"""A real browser that reaches nothing but what a test opens."""

import shutil
from contextlib import contextmanager

import pytest

LAPTOP, PHONE = 1280, 390
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def browser_page(width=LAPTOP, height=800, **options):
    from playwright.sync_api import sync_playwright

    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE) as browser,
    ):
        yield browser.new_page(viewport={"width": width, "height": height}, **options)


@contextmanager
def offline_page(path, **options):
    """Fails if the file asks for anything else, or the browser complains of it."""
    with browser_page(offline=True, **options) as page:
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(path.as_uri())
        yield page
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not complaints
