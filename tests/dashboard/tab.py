"""Moving through the dashboard in a browser tab.

Streamlit keeps the old elements on show until a run of its script ends. So before a click, expect
something that only the new page has, and then `settle`.
"""

from playwright.sync_api import expect

PAGES = ("Overview", "Incidents", "Tools", "Runs", "Behaviour", "Compare", "Cost", "Guard")
DEMO_TEXTS = (
    "gpt-4o-2024-08-06 → gpt-4o-2024-11-20",
    "search_flights.date",
    "bad format: date",
    "task done",
    "param hallucination",
    "B is worse",
    "Tool definitions",
    "Add a hint to date of search_flights",
)
"""What each page says of the demo's travel agent."""


def shown(page):
    return page.get_by_test_id("stMain")


def settle(page, title):
    expect(page.locator("nav a[aria-current]")).to_have_text([title])
    page.wait_for_selector("[data-test-script-state=notRunning]")
    expect(page.locator("[data-testid=stException], .problem")).to_have_count(0)


def visit(page, url, title):
    page.goto(url)
    settle(page, title)


def go(page, title):
    page.locator("nav").get_by_text(title, exact=True).click()
    settle(page, title)


def tour(page, texts):
    """From the Overview through every other page, each of which must show its text."""
    settle(page, PAGES[0])
    for title, text in zip(PAGES, texts, strict=True):
        if title != PAGES[0]:
            go(page, title)
        expect(shown(page)).to_contain_text(text)


def press(page, name, *, exact=False):
    page.get_by_role("button", name=name, exact=exact).first.click()
