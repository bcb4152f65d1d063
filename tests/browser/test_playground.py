"""The playground in a browser, against the library in this process."""

import json
import re
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from clm_lite import brute_force, toy
from clm_lite.formats.example import read_grammar
from clm_lite.induce import grammar_em
from clm_lite.inside import inside
from clm_lite.outside import outside
from clm_lite.phrases import phrase_inside

pytestmark = pytest.mark.slow
PAGE = "book/playground.html"
RELEASED = Path(__file__).parents[1] / "fixtures/released/b25e551-playground.json"
TEXTBOOK = """\
S → NP VP [.8] | VP [.2]
NP → Det Nominal [.7] | Nominal [.3]
Nominal → Noun [.75] | Nominal Noun [.25]
VP → Verb NP [.9] | Verb NP NP [.1]
Det → the
Noun → dinner [.5] | flight [.5]
Verb → book"""


@pytest.fixture(scope="module")
def running(browser, address):
    """One page for most of the tests, because starting Python is most of their time."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "request", lambda r: r.url.startswith((address, "data:", "blob:")) or faults.append(r.url)
    )
    page.on("response", lambda r: r.status < 400 or faults.append(f"{r.status} {r.url}"))
    page.goto(address + PAGE)
    yield settled(page)
    page.close()
    assert faults == []


@pytest.fixture
def page(running):
    """The book's example, on a laptop."""
    running.set_viewport_size({"width": 1280, "height": 800})
    press(running, "Reset")
    running.evaluate("scrollTo(0, 0)")
    return running


def press(page, name):
    settled(page).get_by_role("button", name=name, exact=True).click()
    settled(page)


def field(page, name):
    return page.locator(f".clm-playground [name={name}]")


def follow(page, link):
    """Open another address of the same page, as a link in a message does."""
    settled(page).evaluate(
        """link => new Promise(done => {
            addEventListener('hashchange', done, {once: true});
            location.hash = link;
        }).then(() => null)""",
        link,
    )
    return settled(page)


def expect_stale(page, names, is_stale=True):
    for name in names:
        opacity = "0.25" if is_stale else "1"
        expect(page.locator(f"[data-part={name}]")).to_have_css("opacity", opacity)


def settled(page):
    expect(page.locator(".clm-playground")).to_have_attribute("aria-busy", "false", timeout=300_000)
    return page


def part(page, name):
    return settled(page).locator(f"[data-part={name}]")


def entries(page, name):
    """A chart's numbers, by span and symbol."""
    lines = part(page, name).evaluate(
        """chart => [...chart.querySelectorAll('[data-span]')].flatMap(
            c => [...c.children].slice(1).map(line => [c.dataset.span, line.textContent]))"""
    )
    return {(span, *text.split()[:-1]): float(text.split()[-1]) for span, text in lines}


def flat(chart, pi):
    return {
        (f"{i},{j}", A): v for (i, j), c in chart.items() for A, v in c.items() if A in pi[i, j]
    }


def check_against_the_library(page):
    grammar = read_grammar(settled(page).locator("[name=rules]").input_value())
    words = page.locator("[name=sentence]").input_value().split()
    pi, parses = inside(grammar, words), brute_force.parses(grammar, words)
    assert entries(page, "inside") == pytest.approx(flat(pi, pi), rel=1e-3, abs=0)
    assert entries(page, "outside") == pytest.approx(
        flat(outside(grammar, pi), pi), rel=1e-3, abs=0
    )
    shares = brute_force.split_posteriors(grammar, words)
    for (span,), shown in entries(page, "posteriors").items():
        splits = [p for (i, _, j), p in shares.items() if span == f"{i},{j}"]
        assert shown == pytest.approx(sum(splits) if splits else 1, abs=0.0051)
    best = part(page, "trees").locator("[role=img]").first.get_attribute("title")
    [weight] = [weight for tree, weight in parses.items() if best == f"Tree: {tree}"]
    assert weight == pytest.approx(max(parses.values()))
    return grammar


def test_a_sentence_a_weight_and_a_cell(page):
    assert check_against_the_library(page) == toy.GRAMMAR
    page.get_by_label("Sentence", exact=True).fill("birds feed fish near garden fish")
    check_against_the_library(page)
    slider = page.get_by_label("VP → VP PP")
    slider.scroll_into_view_if_needed()
    box = slider.bounding_box()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + box["height"] / 2, steps=8)
    page.mouse.up()
    grammar = check_against_the_library(page)
    assert grammar.binary["VP", "VP", "PP"] == float(slider.input_value()) > 0.8

    part(page, "inside").locator("[data-span='3,6']").tap()
    expect(part(page, "sum")).to_contain_text("θ(PP → P NP) × π(P, 3, 4) × π(NP, 4, 6) = 1 × 0.4 ×")
    expect(part(page, "contexts")).to_contain_text(
        re.compile(r"β\(NP, 2, 6\).*β\(VP, 1, 6\)|β\(VP, 1, 6\).*β\(NP, 2, 6\)")
    )
    for key, span in [("ArrowLeft", "(2, 5)"), ("ArrowUp", "(2, 6)"), ("ArrowDown", "(2, 5)")]:
        page.keyboard.press(key)
        expect(part(page, "sum")).to_contain_text(f"The sum that made {span}")

    page.wait_for_url(re.compile("cell=2%2C5"))
    link = page.url.partition("#")[2]
    press(page, "Reset")
    page.wait_for_url(lambda url: "=" not in url)
    follow(page, link)
    assert check_against_the_library(page) == grammar
    expect(part(page, "sum")).to_contain_text("(2, 5), “fish near garden”")


def test_em_energies_and_mistakes(page):
    page.set_viewport_size({"width": 375, "height": 800})
    page.get_by_label("Energies").check()
    x = phrase_inside(toy.GRAMMAR, toy.made_up_parameters(), toy.SENTENCE).x[1, 5]
    expect(part(page, "vectors")).to_contain_text(f"= [{x[0]:.2f}, {x[1]:.2f}]")
    expect(part(page, "vectors").locator("circle")).to_have_count(3)

    text = ["kids feed fish near birds", "fish fish fish"]
    page.get_by_label("Sentences, one").fill("\n".join(text))
    page.get_by_label("Start from").select_option("given")
    for _ in range(2):
        settled(page).get_by_role("button", name="Step", exact=True).click()
    history = grammar_em(toy.GRAMMAR, [line.split() for line in text], 3)[1]
    expect(part(page, "likelihood")).to_have_text(f"After 2 steps, log likelihood {history[2]:.3f}")
    seen = set()
    for _ in range(2):
        page.get_by_role("button", name="Restart").click()
        seen.add(part(page, "likelihood").text_content())
    assert len(seen) == 2 and all(line.startswith("After 0 steps") for line in seen)

    for name, old, new, message in [
        ("sentence", "birds", "brids", "no rule for the word 'brids'. Did you mean 'birds'"),
        ("rules", "V NP", "V NPP", "line 3: no rule rewrites NPP. Did you mean 'NP' or 'PP'?"),
        ("rules", "[0.7]", "[0.9]", "line 3: the weights of VP sum to 1.2, not 1"),
        ("text", "fish fish fish", "with with", "line 2: the sentence has no parse with S or NP"),
    ]:
        error = page.locator(f"[data-error={name}]")
        before = field(page, name).input_value()
        field(page, name).fill(before.replace(old, new))
        expect(error).to_contain_text(message)
        expect(error).to_be_in_viewport(ratio=0.99)
        expect_stale(page, ["learned"] if name == "text" else ["total", "trees", "inside"])
        field(page, name).fill(before)
        expect(error).to_be_empty()
        expect_stale(page, ["learned", "total", "trees", "inside"], False)


def test_a_slider_is_in_view_with_the_trees_that_it_flips(page):
    best = part(page, "trees").locator("[role=img]").first
    expect(best).to_have_attribute("title", re.compile(r"\(VP \(VP"))
    slider = page.get_by_label("VP → VP PP")
    slider.fill("0.1")
    expect(best).to_have_attribute("title", re.compile(r"\(NP \(NP birds"))
    assert page.evaluate("scrollY") == 0
    for seen in (slider, part(page, "trees")):
        expect(seen).to_be_in_viewport(ratio=0.99)

    last = page.get_by_label("P → near")
    page.evaluate("scrollTo(0, 120)")
    page.locator(".clm-weights").evaluate("list => list.scrollTo(0, list.scrollHeight)")
    for seen in (last, part(page, "trees")):
        expect(seen).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize("more", [0, 40])
def test_a_typo_is_in_view_with_its_message(page, more):
    rules = field(page, "rules").input_value().replace("NP -> 'garden'", "Np -> 'garden'")
    field(page, "rules").fill(rules + "\n# more" * more)
    error = page.locator("[data-error=rules]")
    expect(error).to_contain_text(re.compile("^line 7: .* Np .*Did you mean 'NP'"))
    expect(page.locator(".clm-faulty")).to_have_text(rules.splitlines()[6])
    for seen in (error, page.locator(".clm-faulty")):
        expect(seen).to_be_in_viewport(ratio=0.9)
    expect(page.get_by_label("VP → VP PP")).to_be_disabled()
    expect(page.get_by_role("button", name="Use these weights")).to_be_disabled()
    # The numbered copy wraps as the box does, so the box hides no line.
    assert field(page, "rules").evaluate("box => box.scrollHeight - box.clientHeight") <= 1


def test_a_textbook_grammar_works_as_pasted(page):
    expect(part(page, "normal")).to_be_hidden()
    field(page, "rules").fill(TEXTBOOK)
    expect(part(page, "normal")).to_contain_text("H1 -> Verb NP [1]")
    expect(part(page, "notes")).to_contain_text("the, dinner, flight, book")
    expect_stale(page, ["normal"], False)
    expect_stale(page, ["trees"])
    field(page, "sentence").fill("book the dinner flight")
    trees = part(page, "trees").locator("[role=img]")
    expect(trees).to_have_count(2)
    expect(trees.first).to_have_attribute("title", re.compile(r"\(Nominal \(Nominal \(Noun"))
    page.get_by_label("VP → Verb NP NP").fill("0.9")
    expect(trees.first).to_have_attribute("title", re.compile(r"\(NP \(Nominal \(Noun flight"))
    assert field(page, "rules").input_value() == TEXTBOOK.replace(
        "[.9] | Verb NP NP [.1]", "[0.1] | Verb NP NP [0.9]"
    )


def test_no_button_or_link_loses_what_was_typed(page):
    rules = field(page, "rules")
    typed = rules.input_value() + "  # my own"
    rules.fill(typed)
    field(page, "text").fill("kids watch birds\nkids feed fish")
    press(page, "Ten steps")
    press(page, "Use these weights above")
    learned = rules.input_value()
    assert learned != typed and re.sub(r"\[.*?\]", "", learned) == re.sub(r"\[.*?\]", "", typed)
    expect(part(page, "trees").locator("[role=img]").first).to_be_in_viewport()
    expect_stale(page, ["trees"], False)

    page.get_by_label("V → feed").fill("0.9")
    dragged = settled(page).locator("[name=rules]").input_value()
    follow(page, "sentence=birds")
    for before in (dragged, learned, typed):
        press(page, "Undo")
        expect(rules).to_have_value(before)
    press(page, "Redo")
    expect(rules).to_have_value(learned)
    press(page, "Reset")
    press(page, "Undo")
    expect(rules).to_have_value(learned)

    heading = page.locator("#things-to-try h2")
    heading.hover()
    heading.locator(".headerlink").click()
    page.wait_for_url(re.compile("my\\+own.*at=things-to-try"))
    expect(page.locator("#things-to-try")).to_be_in_viewport()


def test_ctrl_z_takes_back_a_drag_and_a_paste_whole(page):
    rules = field(page, "rules")
    books = rules.input_value()
    rules.fill(TEXTBOOK)
    for weight in ("0.5", "0.9"):
        settled(page).get_by_label("VP → Verb NP NP").fill(weight)
    dragged = settled(page).locator("[name=rules]").input_value()
    for key, text in [("z", TEXTBOOK), ("z", books), ("Shift+Z", TEXTBOOK), ("y", dragged)]:
        rules.press(f"Control+{key}")
        expect(rules).to_have_value(text)
    expect(part(page, "notes")).to_contain_text("dinner")

    press(page, "Reset")
    page.keyboard.press("Control+z")  # with the focus on that button
    expect(rules).to_have_value(dragged)


@pytest.mark.parametrize("name", json.loads(RELEASED.read_text("utf-8")))
def test_a_released_address_opens_whole(page, name):
    recorded = json.loads(RELEASED.read_text("utf-8"))[name]
    follow(page, recorded["address"])
    for name, value in recorded["fields"].items():
        if name == "energies":
            expect(field(page, name)).to_be_checked(checked=bool(value))
        else:
            expect(field(page, name)).to_have_value(value)
    assert {name: part(page, name).text_content() for name in recorded["parts"]} == recorded[
        "parts"
    ]
    trees = part(page, "trees").locator("[role=img]")
    assert trees.evaluate_all("trees => trees.map(tree => tree.title)") == recorded["trees"]


def test_twelve_words_keep_their_numbers_in_their_cells(page):
    field(page, "sentence").fill("kids watch birds" + " with binoculars" * 4 + " fish")
    cells = settled(page).locator("[data-span]")
    expect(cells).to_have_count(3 * 78)
    spilt = """cells => cells.filter(cell => [...cell.children].some(
        line => line.getBoundingClientRect().width > cell.getBoundingClientRect().width)).length"""
    assert cells.evaluate_all(spilt) == 0
    assert (
        part(page, "trees")
        .locator(".clm-picture")
        .first.evaluate("tree => tree.scrollWidth <= tree.clientWidth")
    )


def test_before_python_comes_nothing_stale_looks_current_and_the_address_follows(browser, address):
    context = browser.browser.new_context()
    waiting = []
    context.route("**/runtime.json", lambda route: waiting.append(route))
    page = context.new_page()
    parts = ["total", "trees", "inside", "outside", "posteriors"]
    page.goto(address + PAGE)
    expect(page.locator(".clm-status")).to_contain_text("Fetching Python")
    expect_stale(page, [*parts, "learned"], False)
    field(page, "sentence").fill("fish fish fish")
    expect_stale(page, parts)
    page.wait_for_url(re.compile("sentence=fish"))

    context.route("**/runtime.json", lambda route: route.fulfill(status=503))
    page.reload()
    expect(settled(page).locator(".clm-status")).to_contain_text("Python did not start")
    expect(field(page, "sentence")).to_have_value("fish fish fish")
    expect_stale(page, parts)

    page.goto(address + "genindex.html")
    page.goto(address + PAGE)
    press(page, "Undo")
    expect(field(page, "sentence")).to_have_value("fish fish fish")

    context.route("**/playground.js", lambda route: route.fulfill(status=503))
    page.reload()
    field(page, "sentence").fill("birds")
    expect_stale(page, parts)
    context.close()


def test_whatever_the_address_holds_stays_text(page):
    word, symbol = "<img/src=x/onerror=alert(1)>", "<i>S</i>"
    state = {
        "rules": f"{symbol} -> {symbol} {symbol} {symbol} [0.3] | {word} [0.7]",
        "sentence": f"{word} {word} {word}",
        "text": word,
        **dict.fromkeys(["cell", "energies", "u0", "seed", "steps", "start", "at"], word),
    }
    follow(page, urlencode(state))
    for name in ["inside", "sum", "trees", "vectors", "learned", "notes", "normal"]:
        expect(part(page, name)).to_contain_text(word)
    expect(page.locator(".clm-playground :is(img, i:not([style]))")).to_have_count(0)
    page.get_by_label("Sentence", exact=True).fill("<b>x</b>")
    expect(page.locator("[data-error=sentence]")).to_contain_text("<b>x</b>")


def test_a_site_without_its_own_python_takes_it_from_the_published_folder(browser, address, site):
    """The folder is played by our own copy, whose list of packages names the numpy that we have."""
    live = site / "_static/live"
    own = json.loads((live / "runtime.json").read_text())
    lock = json.loads((live / own["pyodide"] / "pyodide-lock.json").read_text())
    digest = sha256((live / own["numpy"]).read_bytes()).hexdigest()
    lock["packages"]["numpy"] |= {"file_name": f"../{own['numpy']}", "sha256": digest}
    context = browser.browser.new_context()
    context.route("**/runtime.json", lambda route: route.fulfill(json=own | {"numpy": None}))
    context.route("**/pyodide-lock.json", lambda route: route.fulfill(json=lock))
    page = context.new_page()
    page.goto(f"{address}{PAGE}#sentence=birds")
    expect(part(page, "total")).to_have_text("p(W) = 0.02")

    context.route("**/pyodide.asm.wasm", lambda route: route.fulfill(status=503))
    page.reload()
    expect(settled(page).locator(".clm-status")).to_contain_text("Python did not start")
    context.close()
