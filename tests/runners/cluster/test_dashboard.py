"""The `dashboard` role in Chromium: it reads ClickHouse over HTTP, and acts through Kafka."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.conftest import browser, page  # noqa: F401
from tests.dashboard.test_browser import go, settle, shown
from tests.dashboard.traffic import demo_history
from tests.runners.traffic import AGENT_TOKEN, OPERATOR_TOKEN

PAGES = {
    "Tools": "bad format: date",
    "Runs": "task done",
    "Behaviour": "param hallucination",
    "Compare": "B is worse",
    "Cost": "Tool definitions",
    "Guard": "Add a hint to date of search_flights",
    "Incidents": "search_flights.date",
}


@pytest.mark.timeout(900)
def test_every_page_opens_and_an_action_reaches_the_worker(cluster, page):  # noqa: F811
    gateway, _, dashboard = cluster.start("gateway", "worker", "dashboard")
    gateway.send(demo_history(), AGENT_TOKEN)
    cluster.wait_for(lambda: gateway.report(OPERATOR_TOKEN)["incidents"])

    page.goto(dashboard.url)
    page.get_by_label("Operator token").fill(OPERATOR_TOKEN)
    page.get_by_role("button", name="Sign in").click()
    settle(page, "Overview")
    expect(shown(page)).to_contain_text("gpt-4o-2024-08-06 → gpt-4o-2024-11-20")
    for title, text in PAGES.items():
        go(page, title)
        expect(shown(page)).to_contain_text(text)

    page.get_by_role("link", name="search_flights.date").click()
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator(".crumbs")).to_contain_text("acknowledged")
    page.get_by_role("link", name="The tool").click()
    expect(shown(page)).to_contain_text("Argument shapes")
    page.get_by_role("link", name="Example").first.click()
    expect(page.locator(".st-key-call")).to_contain_text("expected YYYY-MM-DD")
