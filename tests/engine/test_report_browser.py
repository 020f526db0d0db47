"""The page as a colleague opens it: from a file, in Chromium."""

import contextlib
import json
import shutil

import pytest
from projects import EXPERIMENT, LEAD, TRIAL, Project

import claimcube

playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")

MARKUP = '"></script><img src=x onerror="window.hacked=1"><script>window.hacked=1</script>{{ 7*7 }}'
QUOTED = json.dumps(MARKUP)
FIRST = f"""
{EXPERIMENT}
[claim.better]
says = "The new arm is Ahead."
value = {LEAD}
above = 0
[claim.tuned]
value = {LEAD}
above = 0
fitted = true
[claim."far mieux é"]
says = "The new arm is far ahead, by a margin that a reader of a long sentence could not overlook."
kind = "audit"
headline = true
value = {LEAD}
above = 5
[plot.lines]
value = "score * 123456"
x = "seed"
by = "arm"
"""
SECOND = f"""
[source]
title = {QUOTED}
url = "javascript:window.hacked=1"
[experiment.trial]
says = {QUOTED}
run = "trial:measure"
grid.arm = [{QUOTED}, "new"]
grid.seed = [1, 2]
[claim.marked]
says = {QUOTED}
value = "score"
below = 0
[claim.gone]
kind = "followup"
skip = {QUOTED}
[plot.rows]
title = {QUOTED}
label = {QUOTED}
value = "score"
x = "arm"
by = "seed"
[plot.lines]
value = "score"
x = "seed"
by = "arm"
"""
ALL = ["a/better", "a/tuned", "a/far mieux é", "b/marked", "b/gone"]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("report"))
    project.write("trial.py", TRIAL)
    project.write("claims/a.toml", FIRST)
    project.write("claims/b.toml", SECOND)
    with contextlib.chdir(project.root):
        claimcube.record(cache=project.root.parent / "report-cache", jobs=1)
        project.commit(MARKUP)
        return claimcube.report(cache=project.root.parent / "report-cache").resolve().as_uri()


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, address):
    """Whatever a test does, the page asks for nothing but itself and reports no error."""
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda r: r.url.startswith(address) or trouble.append(r.url))
    page.goto(address)
    yield page
    page.close()
    assert trouble == []


def shown(page):
    return page.locator(".claim:visible").evaluate_all("all => all.map(claim => claim.id)")


def test_filters_combine_and_have_an_address(page):
    assert shown(page) == ALL
    page.select_option("[name=verdict]", "fails")
    assert shown(page) == ["a/far mieux é", "b/marked"]
    page.select_option("[name=kind]", "audit")
    page.reload()
    assert shown(page) == ["a/far mieux é"]
    assert page.locator(".source:visible").count() == 1
    page.get_by_role("button", name="Clear").click()
    page.fill("[name=text]", "ahead THE")
    assert shown(page) == ["a/better", "a/far mieux é"]
    assert page.inner_text("output") == "2 of 5 shown"
    page.fill("[name=text]", "ahead nowhere")
    assert page.is_visible("#nothing")


def test_a_count_leads_to_the_claims_that_it_counts(page):
    page.click(".total .holds")
    playwright.expect(page.locator("output")).to_have_text("1 of 5 shown")
    assert shown(page) == ["a/better"]
    page.click(".counts td.apart a")
    playwright.expect(page.locator("[id='a/tuned']")).to_be_visible()
    assert shown(page) == ["a/tuned"]


def test_a_link_opens_its_claim_even_behind_a_filter(page):
    command = page.locator("[id='a/far mieux é'] .command")
    page.select_option("[name=verdict]", "holds")
    page.click("#headlines a")
    playwright.expect(command).to_be_in_viewport()
    page.reload()
    playwright.expect(command).to_be_in_viewport()
    assert command.inner_text() == "claimcube check 'a/far mieux é'"
    page.click("[id='a/better'] summary a")
    playwright.expect(page.locator("[id='a/better'] .command")).to_be_visible()
    dead = """[...document.querySelectorAll('a[href^="#"]:not([href^="#?"])')]
        .filter(a => !document.getElementById(decodeURIComponent(a.hash.slice(1))))"""
    assert page.evaluate(f"{dead}.map(a => a.hash)") == []


def test_markup_in_a_claim_file_stays_text(page):
    assert page.inner_text("[id='b/marked'] .says") == MARKUP
    assert page.inner_text("[id='source:b'] h2") == MARKUP
    assert page.locator("img, script, a[href^=javascript]").count() == 1  # the page's own script
    assert page.evaluate("window.hacked") is None


@pytest.mark.parametrize(("width", "scheme"), [(390, "dark"), (1280, "light")])
def test_nothing_is_clipped_and_the_colours_follow_the_reader(page, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.locator("details").evaluate_all("all => all.forEach(one => { one.open = true; })")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    astray = """labels => labels.filter(label => {
        const own = label.getBoundingClientRect();
        const frame = label.closest("figure, .row, .more").getBoundingClientRect();
        const collides = [...label.parentNode.querySelectorAll(".tick")].some(other => {
            const box = other.getBoundingClientRect();
            return other !== label && box.left < own.right && own.left < box.right
                && box.top < own.bottom && own.top < box.bottom;
        });
        return collides || own.left < frame.left - 1 || own.right > frame.right + 1;
    }).map(label => label.textContent)"""
    assert page.locator(".tick").count() > 20
    assert page.locator(".tick").evaluate_all(astray) == []
    red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (int(red) < 64) == (scheme == "dark")
