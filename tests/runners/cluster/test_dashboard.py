"""The `dashboard` role in Chromium: it reads ClickHouse over HTTP, and acts through Kafka."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.conftest import page, tab  # noqa: F401
from tests.dashboard.tab import DEMO_TEXTS, go, press, settle, shown, tour
from tests.dashboard.traffic import demo_history
from tests.runners.traffic import AGENT_TOKEN, OPERATOR_TOKEN


@pytest.mark.timeout(900)
def test_every_page_opens_and_an_action_reaches_the_worker(cluster, page):  # noqa: F811
    gateway, _, dashboard = cluster.start("gateway", "worker", "dashboard")
    gateway.send(demo_history(), AGENT_TOKEN)

    def rolled_up():
        # Workers refresh the rollups in their own time. The pages read those, and so does the cost.
        report = gateway.report(OPERATOR_TOKEN)
        return report["incidents"] and report["cost"]["turns"] == report["turns"]

    cluster.wait_for(rolled_up)

    page.goto(dashboard.url)
    page.get_by_label("Operator token").fill(OPERATOR_TOKEN)
    press(page, "Sign in")
    tour(page, DEMO_TEXTS)

    go(page, "Incidents")
    page.get_by_role("link", name="search_flights.date").click()
    expect(page.locator(".crumbs")).to_contain_text("open")
    settle(page, "Incidents")
    press(page, "Acknowledge")
    expect(page.locator(".crumbs")).to_contain_text("acknowledged")
    page.get_by_role("link", name="The tool").click()
    settle(page, "Tools")
    expect(shown(page)).to_contain_text("Argument shapes")
    page.get_by_role("link", name="Example").first.click()
    expect(page.locator(".st-key-call")).to_contain_text("expected YYYY-MM-DD")
