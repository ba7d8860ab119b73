"""The dashboard in real Chromium, served by real `toolvitals` processes."""

import csv
import json
import re
import subprocess
import sys
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests import corpus
from tests.dashboard.traffic import FORMULA, HOSTILE, demo_history, hostile_calls
from tests.runners.traffic import webhook
from tests.servers import Server, environment, up, wait_for

pytestmark = pytest.mark.timeout(900)

PAGES = ("Overview", "Incidents", "Tools", "Runs", "Behaviour", "Compare", "Cost", "Guard")
HOSTILE_AGENT = urlencode({"agent": "仓库 <b>a</b>"})


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with (
        webhook() as (url, alerts),
        up(tmp_path_factory.mktemp("data"), config=f'[alerts]\nurl = "{url}"') as server,
    ):
        server.send(demo_history())
        server.send(hostile_calls())
        wait_for(lambda: server.report(agent="仓库 <b>a</b>")["calls"] == 14)
        server.alerts = alerts
        yield server


def alert_link(server, agent):
    def links():
        opened = [body["data"] for _, body in server.alerts if body["type"] == "incident.opened"]
        return [data["url"] for data in opened if data["incident"]["agent"] == agent]

    return wait_for(links, explain=lambda: server.alerts)[0]


def shown(page):
    return page.get_by_test_id("stMain")


def settle(page, title):
    expect(page.locator("nav a[aria-current]")).to_have_text(title)
    page.wait_for_selector("[data-test-script-state=notRunning]")
    expect(page.locator("[data-testid=stException], .problem")).to_have_count(0)


def go(page, title):
    page.locator("nav").get_by_text(title, exact=True).click()
    settle(page, title)


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def test_with_no_data_every_page_says_how_to_connect(page, tmp_path):
    with up(tmp_path) as empty:
        page.goto(empty.url)
        for title in PAGES:
            go(page, title)
            expect(shown(page)).to_contain_text(f'toolvitals.init(agent="my-agent", url="{empty.url}")')
        empty.send(hostile_calls())
        expect(shown(page)).to_contain_text("No guard checked these calls")


def test_every_page_of_the_demo(page, tmp_path):
    page.emulate_media(color_scheme="dark")
    expected = (
        "gpt-4o-2024-08-06 → gpt-4o-2024-11-20",
        "search_flights",
        "bad format: date",
        "task done",
        "param hallucination",
        "B is worse",
        "Tool definitions",
        "Add a hint to date of search_flights",
    )
    with Server("demo", "--no-browser", "--port", 0, "--data", tmp_path) as demo:
        wait_for(lambda: "hours of history" in demo.output() and demo.report()["incidents"], 600, demo.output)
        page.goto(f"{demo.url}/?agent=travel-booker")
        for title, text in zip(PAGES, expected, strict=True):
            go(page, title)
            expect(shown(page)).to_contain_text(text)
            expect(page.locator("nav")).to_contain_text("Simulated data")


def test_an_alert_leads_to_the_failing_parameter_and_an_example(page, server):
    page.goto(alert_link(server, "travel-booker"))
    expect(page.get_by_role("heading", level=1)).to_contain_text("search_flights.date")
    expect(page.locator(".example.bad mark")).to_have_text(re.compile(r'"date": "\d\d/\d\d/\d{4}"'))
    expect(page.locator(".example.good mark")).to_have_text(re.compile(r'"date": "\d{4}-\d\d-\d\d"'))
    expect(page.locator(".example").last).to_contain_text('"format": "date"')
    expect(page.locator(".tile", has_text="Tokens wasted")).to_contain_text(re.compile(r"about \$\d"))
    chart = page.get_by_test_id("stVegaLiteChart")
    expect(chart).to_contain_text(re.compile(r"Onset.*Alarm"))
    assert chart.locator(".mark-line path").first.bounding_box()["width"] > 400

    page.get_by_role("link", name="The tool").click()
    settle(page, "Tools")
    worst = page.get_by_role("row").filter(has_text="bad format").first
    expect(worst.get_by_role("cell").first).to_have_text("date")
    expect(page.get_by_role("combobox", name="Model")).to_have_value("gpt-4o-2024-11-20")

    worst.get_by_role("link", name="Example").click()
    expect(page.locator(".st-key-call")).to_contain_text("expected YYYY-MM-DD")
    page.go_back()
    expect(shown(page)).to_contain_text("Argument shapes")


def test_filters_live_in_the_url_and_a_refresh_keeps_the_place(page, server):
    page.goto(f"{server.url}/runs?agent=travel-booker")
    choose(page, "Model", "gpt-4o-2024-08-06")
    expect(page).to_have_url(re.compile("model=gpt-4o-2024-08-06"))
    page.reload()
    expect(page.get_by_role("row").filter(has_text="gpt-4o-2024-08-06")).to_have_count(25)

    search = page.get_by_role("searchbox")
    search.fill("half typed")
    shown(page).evaluate("main => main.scrollTo(0, 200)")
    call = {"agent": "travel-booker", "environment": "simulated", "model": "gpt-4o-2024-08-06"}
    server.send([{**call, "tool": "get_fare", "run": "just-arrived"}])
    expect(shown(page)).to_contain_text("just-arrived")
    expect(search).to_have_value("half typed")
    assert shown(page).evaluate("main => main.scrollTop") == 200


def test_text_from_models_and_tools_stays_text(page, server):
    def stays_text():
        expect(shown(page)).to_contain_text(HOSTILE)
        expect(shown(page).locator("img, b, .katex, a[href='/hacked']")).to_have_count(0)
        assert page.evaluate("window.hacked") is None

    page.goto(f"{server.url}/?{HOSTILE_AGENT}")
    for title in ("Overview", "Incidents", "Behaviour", "Compare", "Cost", "Tools"):
        go(page, title)
        stays_text()
    page.get_by_role("combobox", name="Model").click()
    expect(page.get_by_role("option").filter(has_text=HOSTILE)).to_have_count(1)
    page.keyboard.press("Escape")
    page.get_by_role("link", name=HOSTILE, exact=True).click()
    expect(shown(page)).to_contain_text("查询失败")
    stays_text()

    page.get_by_role("link", name="Example").first.click()
    expect(page.locator(".step").first).to_contain_text("×12")
    stays_text()

    go(page, "Runs")
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert {row["tool"] for row in rows} == {HOSTILE, "查询库存", f"'{FORMULA}"}
    assert len(rows) == 14


def test_labels_and_reviews_reach_the_processor(page, server):
    page.goto(f"{server.url}/runs?{HOSTILE_AGENT}&run=formula")
    page.get_by_role("button", name="Wrong tool").click()
    expect(page.locator(".step")).to_contain_text("wrong tool")
    assert server.report(agent="仓库 <b>a</b>")["findings"]["wrong_tool"] == 1

    page.goto(f"{server.url}/behaviour?agent=travel-booker")
    page.get_by_role("button", name="Approve").first.click()
    expect(page.locator(".tag", has_text="approved")).to_be_visible()
    page.get_by_role("button", name="Reject").first.click()
    expect(page.locator(".tag", has_text="rejected")).to_be_visible()


@corpus.needs_corpus
def test_the_imported_model_swap_shows_its_incident_and_takes_actions(page, server, tmp_path):
    swap = tmp_path / "swap.jsonl"
    swap.write_text("".join(json.dumps(run) + "\n" for run in corpus.model_swap()))
    command = [sys.executable, "-m", "toolvitals_jobs", "import", swap, "--url", server.url]
    subprocess.run(command, check=True, env=environment())
    alert_link(server, "default")
    expected = (
        "drawn in order",
        "model command-r",
        "Worst parameter",
        "command-r",
        "Since call",
        "B is worse",
        "Past tool results",
        "No guard checked these calls",
    )
    page.goto(f"{server.url}/?agent=default")
    for title, text in zip(PAGES, expected, strict=True):
        go(page, title)
        expect(shown(page)).to_contain_text(text)

    go(page, "Incidents")
    page.locator("a.incident", has_text="model command-r").filter(has_text="Tool errors").click()
    expect(page.get_by_test_id("stVegaLiteChart")).to_contain_text("Only command-r")
    expect(page.locator(".example.bad")).to_contain_text("tool error")

    status = page.locator(".crumbs")
    page.get_by_role("button", name="Acknowledge").click()
    expect(status).to_contain_text("acknowledged")
    page.get_by_role("button", name="Silence").click()
    page.get_by_text("For 8 hours").click()
    expect(status).to_contain_text("silenced until")
    # The row of actions is drawn anew, and its old buttons linger until that is done.
    accept = page.get_by_role("button", name="Accept as the new baseline")
    expect(accept).to_have_count(1)
    accept.click()
    page.get_by_role("button", name="Accept", exact=True).click()
    expect(status).to_contain_text("resolved")
    expect(shown(page)).to_contain_text("Not fixed, but accepted")


def test_a_proposed_correction_can_be_enabled(page, server):
    page.goto(alert_link(server, "travel-booker"))
    page.get_by_role("button", name="Enable the proposed correction").click()
    expect(shown(page)).to_contain_text("hint · enabled")
    policy = server.get("/v1/policy", fields={"agent": "travel-booker", "environment": "simulated"}).json()
    assert [entry["status"] for entry in policy["entries"] if entry["kind"] == "hint"] == ["enabled"]
