import hashlib
import json
from pathlib import Path

import pytest
from sklearn.tree import DecisionTreeClassifier

import treeport


@pytest.fixture
def trees(penguins, tmp_path):
    """old.json and new.json, which differ on the heaviest penguins, beside penguins.csv."""
    X = penguins[["flipper_length_mm", "body_mass_g"]]
    later = penguins.species.mask(X.body_mass_g > 5500, "Adelie")
    for name, labels in (("old", penguins.species), ("new", later)):
        fitted = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, labels)
        treeport.convert(fitted).save(tmp_path / f"{name}.json")
    penguins.to_csv(tmp_path / "penguins.csv", index=False)


def test_diff_exits_with_1_only_if_an_answer_differs(run, trees):
    assert "the same answer" in run("diff old.json old.json --data penguins.csv").stdout
    printed = run("diff old.json new.json --data penguins.csv --target species --max-rules 2", 1)
    assert "body_mass_g is more than 5500" in printed.stdout
    assert "Truly Gentoo" in printed.stdout


def test_diff_writes_a_page_that_names_the_table(run, trees):
    run("diff old.json new.json --data penguins.csv --max-rules 1 --language zh -o out/a.html", 1)
    assert "两者使用 penguins.csv 的 344 个样本" in Path("out/a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("diff old.json new.json", "--data"),
        ("diff old.json gone.json --data penguins.csv", "gone.json"),
        ("diff old.json new.json --data penguins.csv -o new.json", "is also an input"),
        ("diff old.json new.json --data penguins.csv -o a.pdf", "End it in .txt"),
        ("verify old.json rules.md -o rules.md", "is also an input"),
        ("verify old.json rules.md -o a.pdf", "End it in .txt"),
        ("verify old.json rules.md --language zh", "Add -o evidence.html"),
    ],
)
def test_bad_input_is_named(run, trees, line, message):
    run("rules old.json -o rules.md")
    assert message in run(line, 2).stderr


def test_the_evidence_has_the_hash_of_every_file(run, trees):
    run("export old.json -o model.c")
    run("verify old.json model.c --data penguins.csv -o evidence.json")
    digests = json.loads(Path("evidence.json").read_bytes())["digests"]
    assert {digest["file"]: digest["sha256"] for digest in digests} == {
        name: hashlib.sha256(Path(name).read_bytes()).hexdigest()
        for name in ("old.json", "model.c", "model.h", "penguins.csv")
    }


def test_a_failed_check_is_written_too(run, trees):
    run("export old.json -o model.py")
    run("verify new.json model.py -o evidence.txt --title Review", 1)
    assert Path("evidence.txt").read_text(encoding="utf-8").startswith("Review\n======\n\nFailed: ")
