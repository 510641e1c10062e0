"""Chromium, driven by Playwright. Tests use the fixtures `page`, `new_page` and `browser`.

In a script, run from the repository's root:

    with Dashboard(cwd=folder) as dashboard, chromium() as browser:
        page = open_page(browser, dashboard.url, width=800, dark=True)
        page.screenshot(path="chat.png")
"""

import shutil
from contextlib import contextmanager

import pytest

from tests.support.dashboard import Dashboard

__all__ = ["Dashboard", "chromium", "open_page", "settle"]

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)
_PATIENCE_MS = 30_000


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        pytest.skip(f"needs Chromium on PATH as one of: {', '.join(_NAMES)}")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=list(_FLAGS))
        try:
            yield browser
        finally:
            browser.close()


def open_page(browser, url=None, *, width=1280, height=900, dark=False):
    """A tab with its own cookies and storage. Given a URL, it is loaded and settled."""
    page = browser.new_page(
        viewport={"width": width, "height": height}, color_scheme="dark" if dark else "light"
    )
    page.set_default_timeout(_PATIENCE_MS)
    if url:
        page.goto(url)
        settle(page)
    return page


def settle(page):
    """Wait until the page has drawn. After a click, wait for its effect with `expect` first."""
    page.wait_for_function(
        """() => document.querySelector('[data-test-script-state="notRunning"]')
            && document.querySelector('[data-testid="stElementContainer"]')
            && !document.querySelector('[data-testid="stSkeleton"], [data-stale="true"]')"""
    )


@pytest.fixture(scope="module")
def browser():
    # Playwright keeps an event loop running in this thread, under which `asyncio.run` fails.
    # Closing it with the module frees the thread for the tests that follow.
    with chromium() as launched:
        yield launched


@pytest.fixture
def new_page(browser):
    """`new_page(url, width=800, dark=True)` opens a tab that closes with the test."""
    pages = []

    def opened(url=None, **options):
        pages.append(open_page(browser, url, **options))
        return pages[-1]

    yield opened
    for page in pages:
        page.close()


@pytest.fixture
def page(new_page):
    return new_page()
