"""The page as a colleague opens it: from a file, in Chromium."""

import contextlib
import functools
import itertools
import re
import shutil
from xml.etree import ElementTree

import overlaps
import pytest
import studies
from projects import Project
from studies import ARMS, LONG, MARKUP

playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH"),
]

expect = playwright.expect
ALL = ["a/better", "a/tuned", "a/far mieux é", "b/marked", "b/gone"]
VISITS = itertools.count()
PHONE, DESK = {"width": 390, "height": 844}, {"width": 1280, "height": 800}
NARROW = {"width": 320, "height": 568}


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    @functools.cache
    def made(study):
        project = Project(tmp_path_factory.mktemp("study"))
        with contextlib.chdir(project.root):
            study(project)
        return project.root

    return made


@pytest.fixture(scope="module")
def tab():
    """One for all, since each costs a process."""
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM).new_page()


@pytest.fixture
def visit(tab, folder_of):
    """Whatever a test does, the page asks for nothing but itself and reports no error."""
    trouble = []
    listeners = {
        "console": lambda message: trouble.append(message.text),
        "pageerror": lambda error: trouble.append(str(error)),
        "request": lambda r: re.match(r"file:.*/index\.html", r.url) or trouble.append(r.url),
    }

    def opened(study, size=DESK, output="results", place=""):
        tab.set_viewport_size(size)
        tab.emulate_media(media="screen", color_scheme="light")
        # A new query loads the page afresh, where a blank page between would cost two processes.
        tab.goto(f"{(folder_of(study) / output / 'index.html').as_uri()}?{next(VISITS)}{place}")
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield opened
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert trouble == []


@pytest.fixture
def page(visit):
    return visit(studies.plain)


def said(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def open_all(page):
    page.locator("details").evaluate_all("all => all.forEach(one => { one.open = true; })")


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
    assert shown(page) == ["a/better"]
    for link in page.locator(".total a, .standings a, .counts td a").all():
        link.click()
        assert len(shown(page)) == sum(map(int, re.findall(r"\d+", link.inner_text())))
    for counts in (".total", ".standings", ".counts tbody th", ".counts td", "h1"):
        numbers = re.findall(r"(\d+) (?!sources)[a-z]", " ".join(said(page, counts)))
        assert sum(map(int, numbers)) == len(ALL)


def test_a_link_opens_its_claim_even_behind_a_filter(page):
    command = page.locator("[id='a/far mieux é'] .command")
    page.select_option("[name=verdict]", "holds")
    page.click("#headlines tbody a")
    expect(command).to_be_in_viewport()
    page.reload()
    expect(command).to_be_in_viewport()
    assert command.inner_text() == "claimcube check 'a/far mieux é'"
    page.click("[id='a/better'] summary a")
    expect(page.locator("[id='a/better'] .command")).to_be_visible()
    dead = """[...document.querySelectorAll('a[href^="#"]:not([href^="#?"])')]
        .filter(a => !document.getElementById(decodeURIComponent(a.hash.slice(1))))"""
    assert page.evaluate(f"{dead}.map(a => a.hash)") == []


def test_markup_in_a_claim_file_stays_text(page):
    assert page.inner_text("[id='b/marked'] .says") == MARKUP
    assert page.inner_text("[id='source:b'] h2") == MARKUP
    assert page.locator("img, script, a[href^=javascript]").count() == 1  # the page's own script
    assert page.evaluate("window.hacked") is None


def test_the_top_says_what_changed_from_what_to_what_and_a_filter_shows_it(visit):
    page = visit(studies.troubled, PHONE)
    expect(page.locator("#changes")).to_be_in_viewport(ratio=1)
    _, flipped, deleted = said(page, ".change .beside")
    assert flipped == "holds → fails recorded 2.600, now -1.400 (-4), in points of accuracy"
    assert deleted.startswith("holds 2.600 ± 0.248 → removed")
    page.get_by_role("link", name="2 changed").click()
    assert shown(page) == ["t/gains", "t/spare"]


def test_a_crash_is_in_the_title_and_the_line_breaks_at_it(visit):
    page = visit(studies.troubled)
    assert page.inner_text("h1") == "Of 4 claims, 1 ended in an error and 2 changed"
    assert page.inner_text("h1") in page.title()
    assert "MemoryError: CUDA is out of memory" in said(page, ".change")[0]
    tick = page.locator(".lines .tick").get_by_text("3", exact=True).bounding_box()
    boxes = [line.bounding_box() for line in page.locator(".chart .line").all()]
    assert len(boxes) == 4
    assert not any(box["x"] < tick["x"] < box["x"] + box["width"] for box in boxes)


def test_long_labels_are_whole_on_a_phone(visit):
    page = visit(studies.troubled, PHONE)
    assert said(page, ".rows .name") == ARMS
    assert LONG in said(page, ".legend li")
    spills = "all => all.filter(one => one.scrollWidth > one.clientWidth).length"
    assert page.locator(".name, .legend li, figure").evaluate_all(spills) == 0


def test_a_claim_opened_under_a_filter_has_an_address_and_back_keeps_the_place(visit):
    page = visit(studies.plain, PHONE)
    page.select_option("[name=verdict]", "fails")
    row = page.locator("[id='a/far mieux é'] .says")
    row.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    row.click()
    copied = "#" + page.url.partition("#")[2]
    page.locator(".claim[open] .facts a").click()  # to its experiment, which the filter hides
    assert shown(page) == ALL
    page.go_back()
    expect(page.locator(".claim[open] .facts a")).to_be_in_viewport()
    assert shown(page) == ["a/far mieux é", "b/marked"]
    page.go_back()
    expect(page.locator(".claim[open]")).to_have_count(0)
    assert page.evaluate("scrollY") == top > 0
    page = visit(studies.plain, place=copied)
    assert shown(page) == ["a/far mieux é", "b/marked"]
    expect(page.locator("[id='a/far mieux é'] .command")).to_be_in_viewport()


def test_history_gives_the_number_of_the_point_that_it_names(visit):
    page = visit(studies.troubled, place="#t/learns")
    mended, broken, first = said(page, "[id='t/learns'] .history li")
    assert mended.startswith(f"holds 0.795 ± 0.025 at arm={ARMS[17]};")
    assert re.match(rf"fails 0\.210 ± \S+ at arm={ARMS[17]};", broken)
    assert first.startswith(f"holds 0.710 ± 0.025 at arm={ARMS[0]};")


def test_a_claim_says_what_the_published_rows_leave_unjudged(visit):
    page = visit(studies.replication)
    open_all(page)
    assert "4 of its 6 points" in page.inner_text("[id='t/table'] .points")
    assert "they are the centre of its bound" in page.inner_text("[id='t/table'] .facts")
    assert "it holds each replicate to the bound" in page.inner_text("[id='t/each-seed'] .facts")


@pytest.mark.parametrize("size", [PHONE, DESK])
def test_the_first_screen_gives_each_reading_of_a_headline_in_words(visit, size):
    page = visit(studies.replication, size)
    for part in ("h1", "#changes", "#headlines table"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert said(page, "h1, .total, #changes h2") == [
        "4 claims, tested on data.txt",
        "2 hold 2 fitted",
        "No change found against the record",
    ]
    assert said(page, "#headlines tbody th") == [
        "Growth breaks the plateau Growing the bank saves bits."
        " In bits per character: needs > 0; published 1"
    ]
    assert said(page, "#headlines thead b") == ["closest", "other data", "blind"]
    assert said(page, "#headlines td :is(.word, .measured)") == [
        *("holds, fitted", "1.010 ± 0.025", "holds", "0.510 ± 0.025", "fails", "-0.990 ± 0.025")
    ]
    assert "t/saves" not in page.inner_text("header") + page.inner_text("#headlines")


def test_nothing_of_a_fitted_claim_looks_like_evidence(visit):
    page = visit(studies.replication, place="#t/saves")
    colours = "all => [...new Set(all.map(one => getComputedStyle(one).color))]"
    (evidence,) = page.locator(".total .holds").evaluate_all(colours)
    (fitted,) = page.locator(".fitted :is(.word, .toned)").evaluate_all(colours)
    assert fitted != evidence
    assert "no evidence" in page.inner_text("[id='t/saves'] summary")
    assert "agreement is no evidence" in page.inner_text("figure")


def test_a_run_on_the_stand_in_is_named_and_stands_beside_the_record(visit):
    page = visit(studies.replication, output="stand-in")
    assert "This run used spare, a stand-in" in page.inner_text(".notice")
    assert said(page, "h1, .total") == [
        "4 claims, tested on spare",
        "2 fail 1 fitted 1 not run here",
    ]
    assert said(page, "#headlines thead b") == ["this run", "closest", "other data", "blind"]
    recorded = ["As recorded" in told for told in said(page, "#headlines thead p")]
    assert recorded == [False, True, True, True]
    numbers = [told.split()[0] for told in said(page, "#headlines .measured")]
    assert numbers == ["-1.990", "1.010", "0.510", "-0.990"]
    page.click(".total .elsewhere")
    assert said(page, ".claim:visible .from") == ["the record"]


def test_print_names_the_filter_and_opens_the_claims(page):
    page.select_option("[name=verdict]", "fails")
    page.fill("[name=text]", "ahead")
    watch = """addEventListener("beforeprint", () => {
        window.closedInPrint = document.querySelectorAll("details:not([open])").length;
    })"""
    page.evaluate(watch)
    page.pdf()
    assert page.evaluate("closedInPrint") == 0
    assert page.locator("details[open]").count() == 0
    page.emulate_media(media="print")
    heading = page.locator("#claims h2").first
    expect(heading).to_be_visible()
    assert heading.inner_text() == "1 of 5 claims, filtered by search “ahead”, verdict “Fails”"


def test_search_finds_what_the_page_shows(visit):
    for study, word, found in (
        (studies.plain, "fitted", ["a/tuned"]),
        (studies.plain, "at a distance", ALL[:3]),
        (studies.troubled, "changed", ["t/gains", "t/spare"]),
        (studies.troubled, "memoryerror", ["t/bounded"]),
    ):
        page = visit(study)
        page.fill("[name=text]", word)
        assert shown(page) == found


def test_the_keyboard_skips_to_the_search_and_follows_a_jump(page):
    page.keyboard.press("Tab")
    expect(page.locator(".skip")).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(page.locator("[name=text]")).to_be_focused()
    page.press("#headlines tbody a", "Enter")
    expect(page.locator("[id='a/far mieux é'] summary")).to_be_focused()
    page.keyboard.press("Enter")
    assert page.locator(".claim[open]").count() == 0
    page.press(".total .fails", "Enter")
    page.keyboard.press("Tab")
    expect(page.locator("[name=text]")).to_be_focused()


def test_series_that_would_hide_each_other_get_a_picture_each(visit):
    page = visit(studies.replication, PHONE)
    assert said(page, "figure .name") == ["model=pruned", "model=whole"]
    left, right = (line.bounding_box() for line in page.locator(".series .line").all())
    assert left["x"] + left["width"] < right["x"]
    assert all(other.bounding_box()["width"] > 50 for other in page.locator("use").all())
    assert visit(studies.troubled).locator(".lines .chart").count() == 1  # these lie apart


@pytest.mark.parametrize("study", [studies.plain, studies.troubled, studies.replication])
@pytest.mark.parametrize(("size", "scheme"), [(PHONE, "dark"), (DESK, "light")])
def test_nothing_is_clipped_and_the_colours_follow_the_reader(visit, study, size, scheme):
    page = visit(study, size)
    page.emulate_media(color_scheme=scheme)
    open_all(page)
    assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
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
    assert page.locator(".tick").count() > 15
    assert page.locator(".tick:visible").evaluate_all(astray) == []
    red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (int(red) < 64) == (scheme == "dark")


def colour(page, selector):
    return page.locator(selector).first.evaluate("one => getComputedStyle(one).color")


def test_both_retests_of_a_headline_are_shown(visit):
    page = visit(studies.lab)
    assert said(page, "#headlines thead b") == ["default", "other data 1", "other data 2"]
    _, first, second = said(page, "#headlines tbody tr:last-child td")
    assert first.startswith("fails") and "It gains on the first text." in first
    assert second.startswith("holds") and "And on the second." in second
    page = visit(studies.lab, output="crashed")
    assert said(page, "#headlines tbody tr:last-child .word") == ["error", "fails", "error"]


@pytest.mark.parametrize("output", ["edited", "after-the-crash"])
def test_a_record_that_stands_in_for_edited_code_says_so_and_is_not_green(visit, output):
    green = colour(visit(studies.lab), "#headlines tbody tr:last-child .holds")
    page = visit(studies.lab, output=output)
    assert "5 must be run again" in page.inner_text("h1")
    assert "No change found" not in page.inner_text("header")
    notice = page.locator(".notice").first
    expect(notice).to_be_in_viewport(ratio=1)
    assert "not today's results" in notice.inner_text() and "trial.py" in notice.inner_text()
    for place in ("#headlines tbody tr:last-child", "[id='t/gains']"):
        assert colour(page, f"{place} .holds") != green
    page.click(".total .stale")
    assert len(shown(page)) == 5


def test_one_crash_does_not_crowd_the_overturned_claims_out_of_the_top(visit):
    page = visit(studies.lab, output="crashed")
    top = page.inner_text("#changes")
    assert top.count("out of memory") == 1
    assert "The same for t/second, t/gains-0, t/gains-1, t/gains-2." in top
    turned = [" ".join(told.split()[:3]) for told in said(page, ".change .beside")[1:3]]
    assert turned == ["fails → holds", "holds → fails"] and "The gap is small." in top


def test_the_first_screen_says_what_the_interval_is_and_which_number_is_one_run(visit):
    page = visit(studies.lab)
    for words in ("± or [low, high] is a 95% confidence interval", "1 claim rests on one run"):
        expect(page.get_by_text(words)).to_be_in_viewport(ratio=1)
    size, single, _ = said(page, "#headlines tbody td:nth-child(2)")
    assert (size, single) == ("fails 104050000 ± 49081", "holds -0.002 one run")


def test_each_seed_is_there_as_text_with_those_that_miss(visit):
    page = visit(studies.lab, place="#t/each")
    assert "missed by seed 0, 1" in page.inner_text("[id='t/each'] summary")
    assert said(page, "[id='t/each'] .values") == [
        "seed 0: -0.002 (misses) 1: -0.0013 (misses) 2: -0.0006 3: 1.0e-4 4: 0.0008"
    ]


def test_a_shallow_clone_says_that_its_history_is_cut(visit):
    (step,) = said(visit(studies.lab, output="shallow", place="#t/small"), ".history li")
    assert "the history is cut here: this is a shallow clone" in step and "typing" not in step
    steps = said(visit(studies.lab, place="#t/small"), "[id='t/small'] .history li")
    assert len(steps) == 3 and "cut" not in " ".join(steps)


def test_search_finds_an_experiment_by_name_and_back_undoes_each_filter(visit):
    page = visit(studies.lab)
    everything = shown(page)
    page.locator("[name=text]").press_sequentially("finetun")
    found = ["t/gains", "t/second", "t/gains-0", "t/gains-1", "t/gains-2"]
    assert shown(page) == found
    expect(page.locator(".sheet")).to_be_hidden()
    page.select_option("[name=verdict]", "fails")
    assert shown(page) == []
    page.go_back()
    assert shown(page) == found
    page.go_back()
    assert (shown(page), page.input_value("[name=text]")) == (everything, "")


@pytest.mark.parametrize("size", [NARROW, DESK])
def test_a_long_plot_keeps_its_axis_in_sight(visit, size):
    page = visit(studies.lab, size)
    page.locator(".rows .name").nth(12).evaluate("one => one.scrollIntoView()")
    tick = page.locator(".ruler .tick").first
    expect(tick).to_be_in_viewport(ratio=1)
    box = tick.bounding_box()
    on_top = f"document.elementFromPoint({box['x'] + 2}, {box['y'] + 5}).closest('.ruler') !== null"
    assert page.evaluate(on_top)


@pytest.mark.parametrize(
    ("study", "output"),
    [(studies.lab, "results"), (studies.lab, "after-the-crash"), (studies.troubled, "results")],
)
def test_no_text_lies_on_other_text_at_320_pixels(visit, study, output):
    page = visit(study, NARROW, output)
    open_all(page)
    assert overlaps.on_screen(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == NARROW["width"]


def test_no_text_lies_on_other_text_in_print(visit):
    page = visit(studies.lab)
    page.emulate_media(media="print")
    assert overlaps.in_pdf(page.pdf(height="80mm")) == {}  # low pages, for many breaks


def test_overlapping_text_would_be_found(visit):
    page = visit(studies.lab, output="shallow")
    page.locator("h1").evaluate("one => { one.style.marginTop = '-24px'; }")
    assert overlaps.on_screen(page) and overlaps.in_pdf(page.pdf())


def test_each_plot_is_saved_as_a_picture_that_stands_alone(visit, folder_of):
    drawn = (folder_of(studies.lab) / "results/t/gaps.svg").read_text()
    root = ElementTree.fromstring(drawn)
    assert [name for name in root.itertext() if name in ARMS] == ARMS
    assert "var(" not in drawn
    page = visit(studies.lab)
    page.evaluate("drawn => { document.documentElement.innerHTML = drawn; }", drawn)
    assert overlaps.on_screen(page) == []
    dots = page.locator(".estimate").evaluate_all(
        "all => all.map(e => e.getBoundingClientRect().x)"
    )
    left, right = (page.get_by_text(x, exact=True).bounding_box()["x"] for x in ("-0.001", "0"))
    assert len(dots) == len(ARMS) and all(left < x < right for x in dots)  # each is at -0.0006
