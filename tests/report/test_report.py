"""report.html in a real browser, for hand-made fits whose timelines are known."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from stretto import read_events
from stretto.inference.chains import Chains
from stretto.inference.model_file import ModelSource
from stretto.report import render, timeline
from stretto.results.checks import Check
from stretto.results.fit import Fit
from stretto.results.plotting import new_figure, to_png
from stretto.results.verdict import Finding, Verdict

HOSTILE = "</script><img src=x onerror=alert(1)><!--{{7*7}}"
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]
BLUE, ORANGE, GREY = "31,119,180", "255,127,14", "176,176,176"
COLOURS = """canvas => {
  const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const seen = new Set();
  for (let i = 0; i < data.length; i += 4)
    if (data[i + 3] == 255) seen.add(data.slice(i, i + 3).join());
  return [...seen];
}"""


class HandMadeFit(Fit):
    kind, main_table = "motifs", "summary"
    score = _infer = _page = figures = None

    def describe(self):
        return f"Found {HOSTILE}."

    def timeline(self):
        return self.arrays["timeline"]

    def _compute_checks(self):
        replicates = np.random.default_rng(0).normal(size=(99, 1))
        return [Check("word counts", np.array([9.0]), replicates, ["a"], advice="Add a word.")]

    def pictures(self):
        return dict.fromkeys(["motifs", "check-word-counts", "traces"], to_png(new_figure(2, 1)))


def fit_of(marks, findings=(), **options):
    return HandMadeFit(
        events=read_events(marks[["document", "time", "row"]], word="row", **options),
        chains=Chains(),
        settings={"seed": 7, "note": HOSTILE},
        tables={"summary": marks[["row"]], "occurrences": marks[:0]},
        diagnostics=pd.DataFrame({"quantity": ["alpha"], "r_hat": [1.004]}),
        verdict=Verdict(findings),
        model_source=ModelSource("motifs", "mine.py", HOSTILE),
        arrays={"timeline": marks.astype({"row": "category", "group": "category"})},
    )


MARKS = pd.DataFrame(
    {
        "document": ["a", "a", "a", HOSTILE],
        "time": [100, 150, 199, -5],
        "row": ["x", HOSTILE, "x", "x"],
        "group": [None, HOSTILE, "z", "z"],
    }
).replace({"document": {HOSTILE: "b" + HOSTILE}})


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a fit's report. Any script error, dialog or request for another file fails."""
    page, trouble, path = browser.new_page(offline=True), [], tmp_path / "report.html"
    page.on("pageerror", trouble.append)
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url == path.as_uri() or trouble.append(sent.url))

    def open_report(fit):
        path.write_text(render(fit), encoding="utf-8")
        page.goto(path.as_uri())
        expect(page.locator("#range")).not_to_be_empty(timeout=60_000)
        page.locator("canvas").scroll_into_view_if_needed()
        return page

    yield open_report
    page.close()
    assert trouble == []


def colours(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    return {BLUE, ORANGE, GREY}.intersection(page.locator("canvas").evaluate(COLOURS))


def point_at(page, across, down):
    box = page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])


def test_the_verdict_comes_first_and_text_stays_text(opened):
    page = opened(fit_of(MARKS, [Finding("problem", HOSTILE, "Raise --draws, or run `more <b>`.")]))
    order = page.locator("section").evaluate_all("sections => sections.map(s => s.id)")
    assert order == ["verdict", "result", "timeline", "checks", "traces", "settings"]
    expect(page.locator("#verdict.problem h1")).to_have_text("Do not trust this fit yet.")
    for place in (
        "#verdict ul",
        "#result",
        "#legend",
        "#document",
        "#settings dl",
        "#settings pre",
    ):
        assert HOSTILE in page.locator(place).first.text_content()
    expect(page.locator("#verdict")).to_contain_text("checks of word counts")
    expect(page.locator("#verdict code")).to_have_text(["--draws", "more <b>"])
    expect(page.locator("#checks")).to_contain_text("Add a word.")
    expect(page.locator("#traces")).to_contain_text("1.004")
    expect(page.locator("#settings")).to_contain_text("pymc")
    assert page.locator("img").evaluate_all("all => all.map(i => i.naturalWidth)") == [220] * 3
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_timeline_zooms_moves_and_filters(opened):
    page = opened(fit_of(MARKS))
    shown = page.locator("#range")
    expect(shown).to_have_text("100 to 200")
    assert colours(page) == {BLUE, ORANGE, GREY}
    page.click("#zoom-in")
    expect(shown).to_have_text("125 to 175")
    assert colours(page) == {BLUE}
    point_at(page, 0.9, 0.5)
    page.mouse.down()
    point_at(page, 0.1, 0.5)
    page.mouse.up()
    expect(shown).to_have_text("150 to 200")
    page.click("#show-all")
    point_at(page, 0.995, 0.5)
    expect(page.locator("#pointed")).to_have_text("x at 199: z")
    page.mouse.wheel(0, -600)
    expect(shown).not_to_have_text("100 to 200")
    assert colours(page) == {ORANGE}
    page.click("#show-all")
    page.get_by_role("button", name="no motif").click()
    assert colours(page) == {GREY}
    page.select_option("#document", index=1)
    expect(shown).to_have_text("-5 to -4")


def test_spans_of_timestamps_keep_their_own_clock(opened):
    time = pd.date_range("2024-07-01 09:00", periods=3, freq="h", tz="Asia/Kolkata")
    marks = pd.DataFrame({"document": 0, "time": time, "row": "p", "group": ["a", "b", "a"]})
    page = opened(fit_of(marks.assign(end=time + pd.Timedelta("1h")), bin="1min"))
    expect(page.locator("#range")).to_have_text("2024-07-01 09:00 to 2024-07-01 11:01 UTC+0530")
    point_at(page, 0.75, 0.2)
    expect(page.locator("#pointed")).to_have_text("p at 2024-07-01 10:00 to 2024-07-01 11:00: b")


def test_a_fit_that_found_nothing(opened):
    fit = fit_of(MARKS)
    fit.tables["summary"], fit.arrays["timeline"] = MARKS[:0], fit.timeline()[:0]
    page = opened(fit)
    expect(page.locator("#result")).to_contain_text("summary.csv has no rows.")
    assert colours(page) == set()


def test_a_large_fit_is_bounded_and_says_so(opened):
    random, size = np.random.default_rng(0), timeline.MOST_MARKS + 100_000
    marks = pd.DataFrame({"document": 0, "time": np.arange(size) // 2})
    marks = marks.assign(row=random.integers(0, 1000, size), group=random.integers(0, 2, size))
    fit = fit_of(marks)
    page = opened(fit)
    assert len(page.content()) < 8e6
    expect(page.locator("#bounded")).to_contain_text("first 1,200,000 of 1,300,000")
    expect(page.locator("#range")).to_have_text("0 to 599999")
    expect(page.locator("#result")).to_contain_text("The first 200 of 1,300,000 rows.")
    assert colours(page) == {BLUE, ORANGE}
