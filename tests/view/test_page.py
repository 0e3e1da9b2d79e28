"""The page, in headless Chromium."""

import json
import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from itemstream import Reader
from itemstream.web.server import serving
from views import Feed

HTML = '<img src=x onerror="document.title=1">'
SEVERAL_POINTS = re.compile(r"\S+ \S+ \S+")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    names = (
        os.environ.get("ITEMSTREAM_TEST_BROWSER", "chromium"),
        "chromium-browser",
        "google-chrome",
    )
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        stop = pytest.fail if os.environ.get("ITEMSTREAM_REQUIRE_BROWSER") else pytest.skip
        stop("these tests need Chromium on PATH, or named by ITEMSTREAM_TEST_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser):
    """Also checks that nothing fails, and that nothing is asked of any other address."""
    page, faults, requests = browser.new_page(), [], []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: requests.append(request.url))
    expect.set_options(timeout=20_000)

    def visit(url):
        page.goto(url)
        visit.url = url
        return page

    yield visit
    page.close()
    assert not faults
    assert all(each.startswith(visit.url) for each in requests)


def rows(page, panel):
    return page.locator(f"#{panel} .row")


def test_the_panels_follow_the_stream_and_the_search_narrows_them(visit):
    feed = Feed(100, 10).send(
        [["tea", "jam"]] * 40 + [["tea"]] * 10 + [["ham", "egg"]] * 30 + [[]] * 20
    )
    Feed(100, 10, feed.reader, 1).send([["tea", "jam"]] * 25)
    with serving(feed.reader, "127.0.0.1", 0) as url:
        page = visit(url)
        expect(page.locator("#status")).to_have_text("125 transactions in 2 windows")
        expect(rows(page, "itemsets")).to_have_text(["jamtea6552.0%", "eggham≥ 3024.0%"])
        expect(rows(page, "partitions").last).to_contain_text("25% full")
        expect(rows(page, "rules").first).to_have_text("jam→tea100%lift 1.7")

        page.select_option("#scope", label="orders[0]")
        feed.send([["tea", "jam"]] * 40 + [["coal", "meat"]] * 50 + [[]] * 10)
        expect(rows(page, "trends")).to_have_text(
            ["▲coalmeat≤ 9.0% →50.0%", "▼eggham30.0% →≤ 9.0%"]
        )
        expect(page.locator("#itemsets polyline").first).to_have_attribute("points", SEVERAL_POINTS)

        page.fill("#query", "JA")
        expect(rows(page, "matches")).to_have_text(["jam40"])
        page.press("#query", "Enter")
        expect(rows(page, "itemsets")).to_have_text(["jamtea4040.0%"])
        expect(rows(page, "suggestions")).to_have_text(["teabecause of jam100%lift 2.5"])
        page.click("#basket .chip")
        expect(rows(page, "itemsets")).to_have_count(2)
        page.route("**/api/*", lambda route: route.abort())
        expect(page.locator("#status")).to_contain_text("No answer from the server")


def test_users_text_stays_text_and_fits_a_phone(visit):
    items = [HTML, "\x1b[2J\u202e", "w" * 300]
    feed = Feed(50, 5).send([[]] * 50).send([items] * 40 + [[]] * 10)
    rule = {"items": [HTML], "confidence": 1, "count": 1}
    prediction = {"v": 1, "topic": "orders", "partition": 0, "offset": 1, "id": HTML, "label": HTML}
    prediction |= {"confidence": 1, "fallback": False, "rules": [rule]}
    feed.reader.add_predictions([json.dumps(prediction).encode()])
    with serving(feed.reader, "127.0.0.1", 0) as url:
        page = visit(url)
        page.set_viewport_size({"width": 380, "height": 700})
        page.fill("#query", "<img")
        for panel in "matches", "itemsets", "rules", "trends", "predictions":
            expect(page.locator(f"#{panel}")).to_contain_text(HTML)
        page.click("#matches .chip")
        expect(rows(page, "suggestions").first).to_contain_text(
            r"\u{1b}[2J\u{202e}because of " + HTML
        )
        assert (page.locator("img").count(), page.title()) == (1, "itemstream")
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_with_nothing_published_every_panel_says_so(visit):
    with serving(Reader(), "127.0.0.1", 0) as url:
        expect(visit(url).locator("section:visible .empty")).to_have_count(5)
