from pathlib import Path

import pytest

import treeport


@pytest.fixture
def tree(penguins, tmp_path):
    penguins.to_csv(tmp_path / "penguins.csv", index=False)
    fitted = treeport.CARTClassifier(max_depth=2).fit(penguins.iloc[:, 1:7], penguins.species)
    treeport.convert(fitted).save(tmp_path / "tree.treeport.json")
    return fitted


def test_rules_go_to_standard_output(run, tree):
    assert run("rules tree.treeport.json").stdout == str(treeport.to_rules(tree))


def test_flags_reach_the_rules(run, tree):
    printed = run(
        "rules tree.treeport.json --data penguins.csv --target species --language zh "
        "--display-name flipper_length_mm=鳍长 --unit flipper_length_mm=毫米 "
        "--class Gentoo --class Adelie --min-support 10% --sort-by lift"
    ).stdout
    assert "鳍长 大于 206 毫米" in printed
    assert printed.index("Gentoo") < printed.index("Adelie")
    assert "仅列出 4 条规则中的 2 条" in printed


@pytest.mark.parametrize(
    ("name", "start"),
    [("r.html", b"<!DOCTYPE"), ("r.xlsx", b"PK"), ("r.mmd", b"flowchart"), ("r.MD", b"# Rules")],
)
def test_the_suffix_picks_the_format(run, tree, name, start):
    run(f"rules tree.treeport.json -o {name}")
    assert Path(name).read_bytes().startswith(start)


def test_saved_rules_verify_against_their_model_only(run, tree, penguins):
    run("export tree.treeport.json -o rules.md --data penguins.csv --target species --verify")
    run("verify tree.treeport.json rules.md")
    retrained = treeport.CARTClassifier(max_depth=3).fit(penguins.iloc[:, 1:7], penguins.species)
    treeport.convert(retrained).save("new.treeport.json")
    run("verify new.treeport.json rules.md", status=1)


def test_an_ensemble_is_listed_with_advice_or_summarised(run, forest):
    assert "--max-rules" in run("rules forest.treeport.json").stderr
    summary = run("rules forest.treeport.json --data penguins.csv --max-rules 2").stdout
    assert "This is a summary, not the model." in summary


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o rules.pdf", "End it in one of .txt"),
        ("--format xlsx", "-o rules.xlsx"),
        ("--max-rules 2", "--data"),
        ("--target species", "Pass data too"),
        ("--unit mm", "COLUMN=TEXT"),
        ("--min-support many", "such as 5%"),
        ("--data penguins.csv -o penguins.csv", "also an input"),
    ],
)
def test_bad_flags_are_refused(run, tree, flags, message):
    assert message in " ".join(run(f"rules tree.treeport.json {flags}", status=2).stderr.split())
