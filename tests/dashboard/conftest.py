import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
PATIENCE_MS = 120_000


# Not for the whole session: Playwright keeps an event loop running, which other tests cannot share.
@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no browser: put chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, or a request that leaves this machine."""
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 800}, timezone_id="Asia/Shanghai") as context:
        tab = context.new_page()
        tab.set_default_timeout(PATIENCE_MS)
        tab.on("pageerror", lambda error: faults.append(error))
        local = ("http://127.0.0.1:", "data:", "blob:")
        tab.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
        yield tab
    assert not faults
