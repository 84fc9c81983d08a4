"""The report and the SVG picture, in a real browser."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import treeport
from tests import zoo
from tests.random_models import deep_model, random_model
from tests.random_programs import random_program
from tests.rules.models import (
    HOSTILE,
    MEASURES,
    book,
    loans_with_ratio,
    one_branch_each,
    penguin_pipeline,
    penguin_summary,
    penguins,
    steps,
    tree_of_200_leaves,
)
from tests.support import unavailable
from treeport.exporters.rules.wording import unquote
from treeport.roundtrip.probes import probe_rows

FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip

# Types each row into the real fields, and reads the answer from the page.
TYPE_ROWS = """rows => rows.map(row => {
  for (const field of document.querySelectorAll("#row [data-column]")) {
    field.value = row[field.dataset.column];
  }
  document.querySelector("#row .primary").click();
  const verdicts = [...document.querySelectorAll("#answer strong")];
  return verdicts.map(verdict => [verdict.textContent, verdict.dataset.outputs]);
})"""

# Every line of text must lie within the page and its own card, and touch no other line.
FIND_FAULTS = """() => {
  const faults = [], lines = [], root = document.documentElement;
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, range = document.createRange();
    if (!node.data.trim() || !node.parentElement.checkVisibility()) continue;
    range.selectNodeContents(node);
    const card = node.parentElement.closest(".card");
    const frame = (card?.querySelector("rect") ?? card ?? root).getBoundingClientRect();
    for (const r of range.getClientRects()) {
      if (r.left < frame.left - 1 || r.right > frame.right + 1 || r.bottom > frame.bottom + 1) {
        faults.push(`cut: ${node.data}`);
      }
      // A line's box includes its leading, which may overlap the next line's.
      const [top, bottom] = [r.top + r.height / 5, r.bottom - r.height / 5];
      lines.push({text: node.data, left: r.left, right: r.right, top, bottom});
    }
  }
  const cards = [...document.querySelectorAll(".card")].map(
    card => ({text: card.textContent, ...card.getBoundingClientRect().toJSON()}));
  for (const boxes of [lines, cards]) {
    boxes.sort((a, b) => a.top - b.top).forEach((a, k) => {
      for (let j = k + 1; j < boxes.length && boxes[j].top < a.bottom - 0.5; j++) {
        if (Math.min(a.right, boxes[j].right) - Math.max(a.left, boxes[j].left) > 1) {
          faults.push(`overlap: ${a.text} / ${boxes[j].text}`);
        }
      }
    });
  }
  return lines.length ? faults : ["no text"];
}"""


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        unavailable("Chromium is not installed")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def show(tab, tmp_path):
    """Open an export. The test fails if the page logs anything or asks for another file."""
    complaints, requests = [], []
    listeners = {
        "console": lambda message: complaints.append(message.text),
        "pageerror": complaints.append,
        "request": lambda request: requests.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_export(source, format="html", width=1280, **options):
        treeport.to_rules(source, format=format, **options).save(tmp_path / f"rules.{format}")
        tab.emulate_media(media="screen")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto((tmp_path / f"rules.{format}").as_uri())
        return tab

    yield open_export
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert complaints == []
    assert len(requests) == 1


def chinese_tree():
    table = {
        "纹理": ["清晰", "清晰", "稍糊", "稍糊", "模糊", "清晰"],
        "过去十二个月内在其他金融机构的逾期还款次数合计": [0, 5, 1, 7, 2, 1],
    }
    labels = ["批准", "转人工审核并要求补充收入证明材料", "批准", "拒绝", "拒绝", "批准"]
    return treeport.CARTClassifier().fit(table, labels)


def rare_tree():
    table = book(2000)
    return treeport.CARTClassifier(max_depth=3).fit(table.drop(columns="bad"), table.bad)


def long_names():
    return one_branch_each("W" * 90, ("m" * 70, "a " * 60 + "z", "短" * 50), target_name="N" * 80)


SAMPLES = {
    "small": penguin_pipeline,
    "200 leaves": tree_of_200_leaves,
    "Chinese": chinese_tree,
    "summary": penguin_summary,
    "long names": long_names,
    "rare outcome": rare_tree,
    "program": lambda: random_program(1),
    "ensemble": lambda: random_model(0, targets="softmax"),
}


@pytest.mark.parametrize("name", [*(n for n in zoo.names() if n.startswith("ir_")), *range(3)])
def test_the_form_gives_the_models_answer_on_probe_rows(show, name):
    model = zoo.get(name).model if isinstance(name, str) else random_program(name)
    rows = probe_rows(model).rows
    rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:40])
    columns = [
        feature.encode(column) if feature.is_named else column
        for feature, column in zip(model.features, rows.columns, strict=True)
    ]
    typable = ~np.isinf(columns).any(axis=0)
    named = [feature.is_named for feature in model.features]
    typed = [
        [
            "" if x != x else repr(int(x) if is_named else x)
            for x, is_named in zip(row, named, strict=True)
        ]
        for row in np.transpose(columns)[typable].tolist()
    ]
    shown, expected = show(model).evaluate(TYPE_ROWS, typed), model.answer(rows.take(typable))
    outputs = [[float(x) for _, text in parts for x in text.split()] for parts in shown]
    assert len(outputs) > 0
    np.testing.assert_allclose(outputs, expected.outputs, rtol=1e-12, atol=1e-15)
    for position, labels in enumerate(expected.labels or ()):
        spelled = [f"{x:g}" if isinstance(x, float) else str(x) for x in labels.tolist()]
        assert [unquote(parts[position][0]) for parts in shown] == spelled


@pytest.mark.parametrize("name", SAMPLES)
def test_no_text_of_the_report_overlaps_or_is_cut(show, name):
    page = show(SAMPLES[name](), language="zh" if name == "Chinese" else "en")
    assert page.evaluate(FIND_FAULTS) == []
    page.locator("#row .primary").click()
    if name != "summary":
        page.locator("#expand").click()
    assert page.evaluate(FIND_FAULTS) == []
    for width, media in ((360, "screen"), (760, "screen"), (680, "print")):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        assert page.evaluate(FIND_FAULTS) == [], (width, media)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("name", SAMPLES)
def test_no_text_of_the_picture_overlaps_or_is_cut_even_in_a_wide_font(show, name):
    page = show(SAMPLES[name](), "svg", language="zh" if name == "Chinese" else "en")
    assert page.evaluate(FIND_FAULTS) == []
    page.evaluate("document.documentElement.setAttribute('font-family', 'DejaVu Sans, Verdana')")
    assert page.evaluate(FIND_FAULTS) == []


def test_the_layout_check_can_fail(show):
    page = show(penguin_pipeline())
    page.add_style_tag(content=".card { top: 0 !important; height: 20px }")
    assert {fault.partition(":")[0] for fault in page.evaluate(FIND_FAULTS)} == {"cut", "overlap"}


def test_typing_a_row_by_keyboard_lights_up_its_path_and_rule(show):
    page = show(penguin_pipeline())
    for keys in ("50", "19", "195", "D"):
        page.keyboard.press("Tab")
        page.keyboard.type(keys)
    assert page.locator("#answer strong").inner_text() == "Chinstrap"
    path = page.locator(".card.lit b").all_inner_texts()
    assert path == ["All rows", "flipper_length_mm", "bill_length_mm", "island"]
    assert page.locator("#rules tr.lit").get_attribute("data-rule") == "3"
    page.get_by_role("button", name="Clear").press("Enter")
    assert page.locator(".lit").count() == 0


def test_a_field_that_holds_no_number_gives_no_answer(show):
    page = show(penguin_pipeline())
    page.locator("#row input").first.press_sequentially("1e")
    assert page.locator("#answer").inner_text() == "Enter a number, such as 12.5."


def test_branches_fold_by_keyboard(show):
    page = show(penguin_pipeline())
    page.locator("button.card").nth(1).press("Enter")
    assert page.locator(".card").count() == 5
    assert "+ 3 rules" in page.locator(":focus").inner_text()
    page.keyboard.press("Space")
    assert page.locator(".card").count() == 9


def test_the_table_sorts_and_searches_and_leads_to_the_picture(show):
    page = show(penguin_pipeline())
    ids = page.locator("#rules tbody tr:visible th")
    page.get_by_role("button", name="Coverage").press("Enter")
    assert ids.all_inner_texts() == ["1", "4", "3", "5", "2"]
    page.keyboard.press("Enter")
    assert ids.all_inner_texts() == ["2", "5", "3", "4", "1"]
    page.locator("#search").fill("dream chinstrap")
    assert ids.all_inner_texts() == ["3"]
    page.get_by_role("button", name="Show rule 3").click()
    assert page.locator(".card:focus").get_attribute("data-rule") == "3"


def test_each_tree_of_an_ensemble_shows_the_rows_path(show):
    page = show(random_model(0, trees=3))
    page.locator("#row .primary").click()
    lit = page.locator("#rules tr.lit th").all_inner_texts()
    assert len(lit) == 3
    page.locator("#drawing").select_option("Tree 3")
    assert page.locator(".leaf.lit").get_attribute("data-rule") == lit[2]


def test_a_tree_1000_levels_deep_opens_in_full(show):
    page = show(deep_model())
    page.locator("#expand").click()
    assert page.locator(".card").count() == 2001


def test_names_stay_text(show):
    names = (*HOSTILE, "</script><script>console.log(1)</script>", "<!--")
    page = show(one_branch_each(names[4], names, target_name="<img src=x>"))
    assert page.title() == "Rules for <img src=x>"
    assert tuple(page.locator("td.then").all_inner_texts()) == names
    assert page.locator(".leaf strong").all_inner_texts() == [f"→ {name}" for name in names]
    page.locator("#row select").select_option(label="<script>")
    assert page.locator("#answer strong").inner_text() == "<script>"


def test_paper_gets_a_place_to_sign_and_no_controls(show):
    page = show(penguin_pipeline())
    page.emulate_media(media="print")
    assert page.get_by_text("Signature").is_visible()
    assert page.locator("input:visible, select:visible").count() == 0
    assert page.locator(".card:visible").count() == 9


def listed_rules(page):
    return page.locator("#rules tr[data-rule]:visible th").all_inner_texts()


def rules_that_predict(source, labels):
    return {rule["id"] for rule in treeport.extract_rules(source) if rule["prediction"] in labels}


def test_paper_gets_every_rule_even_after_a_search(show):
    table = penguins()
    tree = treeport.CARTClassifier().fit(table[MEASURES], table.sex)
    page, count = show(tree), tree.get_n_leaves()
    page.locator("#search").fill("rule 8")
    assert listed_rules(page) == ["8"]
    page.emulate_media(media="print")
    assert len(listed_rules(page)) == count
    # The picture is either whole or said to be left out.
    is_left_out = page.get_by_text("The picture is left out on paper").is_visible()
    assert page.locator(".leaf:visible").count() == (0 if is_left_out else count)


def test_paper_unfolds_the_picture_and_the_screen_gets_its_own_folds_back(show):
    page = show(penguin_pipeline())
    page.locator("#collapse").click()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".leaf").count() == 5
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator(".leaf").count() == 0


def test_a_search_finds_the_rules_that_say_a_phrase(show):
    table = {"Sex": ["male", "female"] * 4, "Age": [5, 5, 40, 40, 9, 9, 70, 70]}
    tree = treeport.C45Classifier(pruning=None, min_samples_leaf=1).fit(table, list("abcdabcd"))
    page = show(tree)
    for phrase, labels in (("Sex is male", "ac"), ("Sex is female", "bd")):
        page.locator("#search").fill(phrase)
        assert set(listed_rules(page)) == rules_that_predict(tree, labels) != set()
    page.locator("#search").fill("Sex is unknown")
    assert listed_rules(page) == []


def test_a_search_in_chinese_needs_no_spaces(show):
    tree = treeport.ID3Classifier().fit({"纹理": ["清晰", "稍糊", "模糊"]}, ["是", "否", "否"])
    page = show(tree, language="zh")
    page.locator("#search").fill("纹理为清晰")
    assert set(listed_rules(page)) == rules_that_predict(tree, "是") != set()
    page.locator("#search").fill("规则2")
    assert listed_rules(page) == ["2"]


def test_numbers_are_read_as_they_were_meant(show):
    page = show(steps(0.25, 1, 7.2, 7.3, 1000, 1234.4))
    field, answer = page.locator("#row input"), page.locator("#answer")
    for typed, expected in {
        "7,25": "3", "0。3": "1", "７．２５": "3", "1,234.5": "6", "1 234,3": "5", "−2": "0",
    }.items():  # fmt: skip
        field.fill(typed)
        assert answer.locator("strong").inner_text() == expected, typed
    field.fill("1,234")
    assert answer.inner_text() == "Is that 1234 or 1.234? Type one of those."
    field.fill("7")
    field.hover()
    page.mouse.wheel(0, 100)
    assert field.input_value() == "7"


def test_the_answer_tells_of_gaps_odd_values_and_computed_columns(show):
    program, table = loans_with_ratio()
    page = show(program, data=table, target="bad")
    page.get_by_label("debt").fill("30000")
    assert "it has no value here" in page.locator("#answer li").first.inner_text()
    assert "Left empty, and taken as missing: income, age." in page.inner_text("#answer")
    page.get_by_label("income").fill("40000")
    page.get_by_label("age").fill("150")
    assert page.inner_text("#answer .verdict") == "The rules predict bad = 1"
    assert "(here 0.75)" in page.inner_text("#answer")
    assert "trust the answer less: age." in page.inner_text("#answer")


def test_following_a_rule_keeps_the_typed_row(show):
    page = show(penguin_pipeline())
    page.locator("#row input").first.fill("50")
    page.locator("#answer a").click()
    rule = page.locator(":focus").inner_text()
    assert page.locator("#answer a").inner_text() == f"Rule {rule}"
    page.get_by_role("button", name="Show rule 1").click()
    assert page.locator("#row input").first.input_value() == "50"


def test_rules_without_rows_come_last_under_an_explanation(show):
    page = show(one_branch_each("kind", ("a", "b", "c")), data={"kind": ["b", "c", "c"]})
    page.get_by_role("button", name="Coverage").click()
    page.get_by_role("button", name="Coverage").click()
    assert listed_rules(page) == ["2", "3", "1"]
    assert "No row of this data meets them" in page.inner_text("#empty")


def test_the_keyboards_focus_is_never_under_the_sticky_heading(show):
    page = show(tree_of_200_leaves())
    states = page.locator("button.card").evaluate_all("cards => cards.map(c => c.ariaExpanded)")
    assert set(states) == {"true", "false"}
    page.locator("#rules tbody button").nth(40).focus()
    for _ in range(12):
        page.keyboard.press("Shift+Tab")
        heading = page.locator("#rules thead th").first.bounding_box()
        assert page.locator(":focus").bounding_box()["y"] >= heading["y"] + heading["height"]


def test_text_that_the_browser_puts_back_in_the_search_box_is_applied(show):
    page = show(penguin_pipeline())
    page.evaluate("byId('search').value = 'Gentoo'; dispatchEvent(new Event('pageshow'))")
    page.wait_for_function("() => byId('matches').textContent")
    assert listed_rules(page) == ["4"]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_pages_of_changes_and_of_evidence_fit_any_width(tab, tmp_path, language):
    table = book(200)
    old = treeport.CARTClassifier(max_depth=1).fit(table[["score"]], table.bad)
    new = treeport.CARTClassifier(max_depth=1).fit(table[["age"]], (table.age > 60) * 1)
    change = treeport.compare(old, new, data=table, target="bad", max_rules=2)
    for page in (change, treeport.verify(treeport.to_python(rare_tree()), data=table)):
        page.save(tmp_path / "page.html", language=language)
        tab.goto((tmp_path / "page.html").as_uri())
        for width, media in ((1280, "screen"), (360, "screen"), (680, "print")):
            tab.emulate_media(media=media)
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate(FIND_FAULTS) == [], (page, width, media)
    assert tab.pdf(format="A4").count(b"/Type /Page\n") == 1
