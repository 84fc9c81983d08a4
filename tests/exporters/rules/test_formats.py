import csv
import html
import io
import json
import re
import shutil
import subprocess
import time
from xml.etree import ElementTree

import openpyxl
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

import treeport
from tests import zoo
from tests.random_models import deep_model, random_model
from tests.rules.models import HOSTILE, one_branch_each, penguin_pipeline, penguin_summary, steps
from tests.support import assert_verifies, unavailable
from tests.zoo.synthetic import AWKWARD_TEXTS
from treeport.exporters.rules.choices import FORMATS
from treeport.exporters.rules.wording import Wording, unquote
from treeport.ir import Feature, ProgramBuilder, Result, Target
from treeport.tables.writing import as_text_cell

MISLEADING = (
    "a and b", "x is y", "not", "one of a", "a, b", "missing", "always", " a", "a  b", "“q”",
    "1. x", "- x", "__init__", "&lt;", "[a](b)", "甲 且 乙",
    "a\x00\x1b[31m\u202e\u2028\x7f", "\\u0041 and", "😀",
)  # fmt: skip


def hostile(name, format, **options):
    model = one_branch_each(name, HOSTILE, target_name=name + " 2")
    return treeport.to_rules(model, format=format, **options)


def workbook(export, folder):
    export.save(folder / "rules.xlsx")
    return openpyxl.load_workbook(folder / "rules.xlsx")


def graphviz_texts(source):
    if not shutil.which("dot"):
        unavailable("Graphviz is not installed")
    drawn = subprocess.run(["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True)
    return svg_texts(drawn.stdout)


def svg_texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.mark.parametrize("name", HOSTILE)
class TestNamesStayText:
    def test_text(self, name):
        assert all(f"{name} is {value}  " in str(hostile(name, "text")) for value in HOSTILE)

    def test_markdown(self, name):
        page = MarkdownIt().enable("table").render(str(hostile(name, "markdown")))
        cells = [html.unescape(cell) for cell in re.findall("<td>([^<]*)</td>", page)]
        assert cells == [text for value in HOSTILE for text in (f"{name} is {value}", value)]
        assert "<script" not in page

    def test_csv(self, name):
        rows = list(csv.DictReader(io.StringIO(str(hostile(name, "csv")))))
        assert [row["Then"] for row in rows] == ["<script>", "'=1+1", "a|b", '"x"']
        assert rows[2]["If"] == "'" * name.startswith("=") + f"{name} is a|b"

    def test_xlsx(self, name, tmp_path):
        book = workbook(hostile(name, "xlsx"), tmp_path)
        cells = [cell for page in book for row in page.iter_rows() for cell in row]
        assert {cell.data_type for cell in cells} == {"s", "n"}
        assert {*HOSTILE, f"{name} is a|b"} <= {cell.value for cell in cells}

    def test_json(self, name):
        rules = json.loads(str(hostile(name, "json")))["rules"]
        assert tuple(rule["prediction"] for rule in rules) == HOSTILE
        assert rules[1]["conditions"] == [{"feature": name, "in": ["=1+1"], "if_missing": False}]

    def test_svg(self, name):
        assert {name, *HOSTILE} <= set(svg_texts(str(hostile(name, "svg"))))

    def test_dot(self, name):
        assert {name, *(f"→ {v}" for v in HOSTILE)} <= set(
            graphviz_texts(str(hostile(name, "dot")))
        )

    def test_mermaid(self, name):
        labels = re.findall(r'--> \w+\("([^"]*)"\)$', str(hostile(name, "mermaid")), re.MULTILINE)
        lines = [line for label in labels for line in label.split("<br>")]
        assert not re.search(r"[<>|&]", "".join(lines))
        decoded = {re.sub(r"#(\d+);", lambda m: chr(int(m[1])), line) for line in lines}
        assert {name, *(f"→ {value}" for value in HOSTILE)} <= decoded

    def test_notebook(self, name):
        shown = treeport.extract_rules(one_branch_each(name, HOSTILE))._repr_html_()
        assert "<script" not in shown
        assert f"{name} is <script>" in html.unescape(shown)


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("format", ["text", "markdown"])
def test_names_that_look_like_the_rules_own_words_read_back(format, language):
    texts = MISLEADING + AWKWARD_TEXTS
    features = (*map(Feature, MISLEADING), *(Feature(f"{name}?", texts) for name in MISLEADING))
    targets = (Target(MISLEADING, len(MISLEADING), name="a is b"),)
    for trees in (1, 2):
        model = random_model(5, features=features, targets=targets, trees=trees, splits=40)
        assert_verifies(treeport.to_rules(model, format=format, language=language))


@pytest.mark.parametrize("text", MISLEADING + AWKWARD_TEXTS + ("", "\ud800", "\U000e0041"))
def test_quoted_text_is_one_printable_line_and_reads_back(text):
    quoted = Wording("en").text(text)
    assert quoted.isprintable()
    assert unquote(quoted) == text


@pytest.mark.parametrize("format", ["dot", "svg", "mermaid", "html", "xlsx"])
@pytest.mark.parametrize(
    "name", ["awkward_text", "derived", "first_match", "linear", "one_leaf", "two_labels"]
)
def test_formats_that_are_not_read_back_show_every_rule(name, format):
    model = zoo.get(f"ir_{name}").model
    count = len(treeport.extract_rules(model))
    export = treeport.to_rules(model, format=format)
    pattern = {"html": r'<tr data-rule="', "xlsx": r"(?m)^[\d.]+,"}.get(format, r"Rule \d")
    assert len(re.findall(pattern, str(export))) == count
    if format == "svg":
        assert svg_texts(str(export))


@pytest.mark.parametrize("format", FORMATS)
def test_a_tree_1000_levels_deep_exports(format):
    assert "1001" in str(treeport.to_rules(deep_model(), format=format))


def test_graphviz_draws_ordered_lists_ensembles_and_very_long_labels():
    assert " otherwise" in graphviz_texts(str(treeport.to_rules(penguin_summary(), format="dot")))
    model = random_model(
        0, features=(Feature("c", [f"category {k}" for k in range(6000)]),), splits=1
    )
    assert "Tree 4" in graphviz_texts(str(treeport.to_rules(model, format="dot")))


def test_the_text_table_lines_up_with_chinese_in_it():
    text = str(treeport.to_rules(one_branch_each("色泽", ("青绿", "dark", "浅")), language="zh"))
    rows = [line for line in text.splitlines() if line.endswith("%") or line.startswith("--")]
    assert len(rows) == 4
    assert len(set(map(cell_len, rows))) == 1


def test_a_workbook_holds_numbers_and_does_not_change_with_the_clock(tmp_path, monkeypatch):
    first = treeport.to_rules(penguin_pipeline(), format="xlsx")
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert treeport.to_rules(penguin_pipeline(), format="xlsx").content == first.content
    rows = list(workbook(first, tmp_path)["Rules"].values)
    assert rows[-1][2:6] == ("Chinstrap", 7, pytest.approx(7 / 333), pytest.approx(5 / 7))


def test_a_cell_too_long_for_excel_is_refused():
    with pytest.raises(treeport.TreeportError, match="Write them as csv"):
        treeport.to_rules(one_branch_each("c", ("a", "b" * 40_000)), format="xlsx")


def test_a_chinese_csv_file_tells_excel_its_encoding(tmp_path):
    treeport.to_rules(penguin_pipeline(), format="csv", language="zh").save(tmp_path / "r.csv")
    assert (tmp_path / "r.csv").read_text(encoding="utf-8").startswith("\ufeff规则,")


def test_only_cells_that_could_run_are_marked_as_text():
    risky, harmless = (
        ["=1+1", "+A1", "-1+1", "@x", " =1", "\tx"],
        ["-1", "+2.5e3", "-", "+", "a=b", ""],
    )
    assert list(map(as_text_cell, risky + harmless)) == [f"'{c}" for c in risky] + harmless


@pytest.mark.parametrize("format", ["html", "csv", "xlsx", "svg", "dot", "mermaid"])
def test_a_program_has_its_rules_and_its_arithmetic_in_every_format(format):
    builder = ProgramBuilder([Feature("debt"), Feature("income")])
    debt, income = builder.inputs
    [first] = builder.run(steps(0.5), [builder.let("dti", debt / income)], ["first"])
    [second] = builder.run(steps(900.0), [debt], ["second"])
    program = builder.build(Result.of_values([builder.let("mean", (first + second) / 2)]))
    text = str(treeport.to_rules(program, format=format))
    text = re.sub(r"#(\d+);", lambda code: chr(int(code[1])), text)  # As Mermaid writes signs.
    for said in ("dti is debt / income.", "mean is (first + second) / 2.", "more than 900"):
        assert said in text


@pytest.mark.parametrize("format", FORMATS)
def test_a_model_without_trees_is_its_arithmetic(format):
    builder = ProgramBuilder([Feature("x")])
    program = builder.build(Result.of_values([builder.let("double", builder.inputs[0] * 2)]))
    assert "double is x × 2." in str(treeport.to_rules(program, format=format))
