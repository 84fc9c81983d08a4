import csv
import io
import re
import sqlite3

import pandas as pd
import pytest
from click.testing import CliRunner

import treeport
from tests.table_files import table_file
from treeport.cli.main import main


def train(path, *arguments, status=0):
    path = table_file(path) if isinstance(path, str) else path
    result = CliRunner().invoke(main, ["train", str(path), *map(str, arguments)])
    assert result.exit_code == status, result.output
    return result


def test_it_prints_rules_and_a_cross_validated_score():
    result = train("iris.csv", "--target", "class")
    assert "petalwidth is at most 0.6" in result.stdout
    score = re.search(r"accuracy: ([\d.]+)% \(10 folds of 150 rows.* 33.3%", result.stdout)
    # The tree is right on 98% of its own rows.
    assert 90 < float(score[1]) < 98
    assert not result.stderr


def test_an_amount_is_learnt_by_regression_from_the_rows_that_have_it():
    result = train("penguins.csv", "--target", "body_mass_g", "--max-depth", 2)
    assert "Left out 2 of 344 rows" in result.stderr
    assert "R²: 0.8" in result.stdout


def test_the_gains_are_shown_at_each_node():
    arguments = ["--target", "好瓜", "--drop", "编号", "--algorithm", "id3", "--show-gains"]
    blocks = train("watermelon_2.0.csv", *arguments).stdout.split("\n\n")
    assert blocks[0].startswith("All rows: 17 rows (否 9, 是 8), entropy 0.99750")
    assert "* gain 0.38059  纹理" in blocks[0]
    [clear] = [block for block in blocks if block.startswith("纹理 = 清晰:")]
    assert clear.count("0.45811") == 3
    assert "* gain 0.45811  根蒂" in clear
    assert "纹理 = 清晰 and 根蒂 = 稍蜷 and 色泽 = 浅白: no rows -> 是" in blocks


@pytest.mark.parametrize(
    ("algorithm", "line"),
    [
        ("c45", "* gain 0.24675  split information 1.57741  gain ratio 0.15643  outlook"),
        ("c45", "no usable split on temperature, humidity"),
        ("cart", "* gain 0.10204  Gini index 0.35714  outlook = overcast"),
    ],
)
def test_each_algorithm_shows_its_own_score(algorithm, line):
    arguments = ["--target", "play", "--algorithm", algorithm, "--show-gains", "--folds", 0]
    assert line in train("weather_numeric.csv", *arguments).stdout


def saved_tree(path, folder, *arguments):
    result = train(path, *arguments, "--folds", 0, "-o", folder / "tree.treeport.json")
    return treeport.to_dict(treeport.load(folder / "tree.treeport.json")), result.stderr


def resaved(rows, separator=",", decimal=".", line_end="\n"):
    stream = io.StringIO()
    cells = [[re.sub(r"^(\d+)\.(\d+)$", rf"\1{decimal}\2", c) for c in row] for row in rows]
    csv.writer(stream, delimiter=separator, lineterminator=line_end).writerows(cells)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "target", "dropped"),
    [
        ("weather_nominal.csv", "play", []),
        ("weather_numeric.csv", "play", []),
        ("titanic.csv", "Survived", ["PassengerId", "Name", "Ticket", "Cabin"]),
    ],
)
def test_the_tree_is_the_same_however_the_table_was_saved(name, target, dropped, tmp_path):
    arguments = ["--target", target, *(f"--drop={column}" for column in dropped)]
    expected = saved_tree(name, tmp_path, *arguments)
    rows = list(csv.reader(io.StringIO(table_file(name).read_text())))
    blank = [""] * len(rows[0])
    gapped = [*rows[:1], [], *rows[1:5], blank, *rows[5:], blank, []]
    for text in (
        resaved(rows, ";"),
        resaved(rows, ";", ","),
        resaved(rows, ",", ","),
        resaved(rows, "\t", ","),
        "\ufeff" + resaved(rows),
        resaved(rows, line_end="\r\n"),
        resaved(gapped),
        "Our table, as of May\n\n" + resaved(rows),
        "\ufeff" + resaved([["Our table", *blank[1:]], blank, *gapped], ";", ",", "\r\n"),
    ):
        (tmp_path / "table.csv").write_bytes(text.encode())
        assert saved_tree(tmp_path / "table.csv", tmp_path, *arguments) == expected


def test_a_table_without_a_header(tmp_path):
    arguments = ["--algorithm", "id3", "--target", "last"]
    assert list(saved_tree("lenses.txt", tmp_path, *arguments)[0]) == ["x3"]
    names = ["--column-names", "age,eye,astigmatic,tears,lenses"]
    assert list(saved_tree("lenses.txt", tmp_path, *arguments, *names)[0]) == ["tears"]


def test_categories_weights_and_validation_rows(tmp_path):
    (tmp_path / "t.csv").write_text("k,w,y\n1,1,a\n2,1,b\n3,1,a\n3,5,b\n1,1,a\n")
    (tmp_path / "v.csv").write_text("y,k\nb,1\nb,2\n")
    arguments = [tmp_path / "t.csv", tmp_path, "--target=y", "--algorithm=cart", "--weight=w"]
    assert saved_tree(*arguments, "--categorical=k")[0]["k"].keys() >= {1, 2, 3}
    assert saved_tree(*arguments)[0]["k"]["<= 1.5"] == "a"
    assert saved_tree(*arguments, "--pruning=post", "--validation", tmp_path / "v.csv")[0] == "b"


@pytest.mark.parametrize(
    "output", [["r.md"], ["m.py"], ["Play.java"], ["m.sql", "--dialect", "sqlite"]]
)
def test_the_suffix_picks_what_is_written(output, tmp_path):
    train("weather_nominal.csv", "--target", "play", "-o", tmp_path / output[0], *output[1:])
    assert "outlook" in (tmp_path / output[0]).read_text()


def test_the_sql_scores_a_named_table(tmp_path):
    flags = ["--dialect", "sqlite", "--table", "days", "-o", tmp_path / "m.sql"]
    train("weather_nominal.csv", "--target", "play", *flags)
    days, database = pd.read_csv(table_file("weather_nominal.csv")), sqlite3.connect("")
    days.to_sql("days", database)
    scored = pd.read_sql((tmp_path / "m.sql").read_text(), database)
    assert scored["prediction"].tolist() == days["play"].tolist()


def test_row_ids_are_pointed_out():
    warnings = train("titanic.csv", "--target", "Survived", "--folds", 0).stderr
    assert re.findall(r'"(\w+)" looks like a row id', warnings) == ["PassengerId", "Name"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*range(10, 30), "2o"], "'2o' is not a plain number"),
        ([*range(10), *(f"${amount}" for amount in range(10))], "'$0' is not a plain number"),
        ([f"{amount} kg" for amount in range(10)] * 2, "have a unit, as in '0 kg'"),
        ([f"2024-01-{day}" for day in range(10, 20)] * 2, "holds dates"),
        ([f"{day}/1/24" for day in range(1, 21)], "holds dates"),
        (["male", "MALE", "female"] * 4, "both 'MALE' and 'male'"),
    ],
)
def test_columns_that_were_probably_mistyped_are_pointed_out(values, message, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{v},{len(str(v))}\n" for v in values))
    assert message in train(tmp_path / "t.csv", "--target", "y").stderr


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("weather_nominal.csv", "--target paly", 'mean "play"? Its columns are: "outlook", "temp'),
        ("weather_nominal.csv", "--target play --drop wind", 'no column "wind"'),
        ("weather_nominal.csv", "--target play --drop windy,outlook", "repeat the flag"),
        ("weather_nominal.csv", "--target play --ccp-alpha 1", "does not apply to C4.5"),
        ("weather_nominal.csv", "--target play --max-depth 0", "at least 1"),
        ("weather_nominal.csv", "--target play -o tree.sql", "--dialect"),
        ("weather_nominal.csv", "--target play --table days", "-o FILE.sql"),
        ("weather_nominal.csv", "--target play -o tree.pkl", ".treeport.json"),
        ("weather_nominal.csv", "--target play --task regression", "holds text"),
        ("iris.csv", "--target sepalwidth --algorithm id3", "holds amounts"),
        ("lenses.txt", "--target lenses", "no header"),
    ],
)
def test_bad_input_names_the_fix(name, arguments, message):
    assert message in train(name, *arguments.split(), status=2).stderr


def test_an_empty_target_is_named(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,\n2,\n")
    assert '"y" is empty' in train(tmp_path / "t.csv", "--target", "y", status=2).stderr


def test_another_encoding_is_an_option_that_the_error_names(tmp_path):
    path = tmp_path / "melons.csv"
    rows = [f"{k},{['清晰,是', '模糊,否'][k % 2]}\n" for k in range(12)]
    path.write_bytes("".join(["编号,纹理,好瓜\n", *rows]).encode("gbk"))
    assert "--encoding gbk" in train(path, "--target", "好瓜", status=2).stderr
    assert "纹理" in train(path, "--target", "好瓜", "--drop", "编号", "--encoding", "gbk").stdout


@pytest.mark.parametrize("rows", [1, 2, 4])
def test_a_tiny_table_can_be_pruned_and_scored(rows, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{k},c{k % 2}\n" for k in range(rows)))
    output = train(tmp_path / "t.csv", "--target=y", "--pruning=post").stdout
    assert ("Cross-validated accuracy" in output) == (rows > 1)


def test_parquet_columns_of_dates_and_lists(tmp_path):
    table = {"day": pd.date_range("2020", periods=2), "tags": [[1], []], "y": ["a", "b"]}
    pd.DataFrame(table).to_parquet(path := tmp_path / "t.parquet")
    assert '"day" holds dates' in train(path, "--target=y", status=2).stderr
    assert "one label in each row" in train(path, "--target=tags", status=2).stderr
    assert "tags" in train(path, "--target=y", "--drop=day", "--algorithm=id3").stdout


def test_rules_are_worded_for_the_table_and_still_verify(tmp_path):
    arguments = ["--target", "Survived", "--algorithm", "cart", "--max-depth", 3, "--folds", 0]
    arguments += [f"--drop={name}" for name in ("PassengerId", "Name", "Ticket", "Cabin")]
    paths = [tmp_path / "tree.treeport.json", tmp_path / "rules.txt"]
    for path in paths:
        train("titanic.csv", *arguments, "-o", path)
    text = paths[1].read_text()
    assert "Pclass is at most 2\n" in text
    assert "Age is more than 6.5 (or is missing)" in text
    assert "If Sex is missing or new (none of female, male), the conditions" in text
    assert "rows that the model was trained on" in text
    assert CliRunner().invoke(main, ["verify", *map(str, paths)]).exit_code == 0


def test_id3_says_when_it_takes_amounts_for_categories():
    arguments = ["weather_numeric.csv", "--target", "play", "--algorithm", "id3", "--folds", 0]
    assert '"temperature" as 12 categories' in train(*arguments).stderr
    result = train(*arguments, "--categorical", "outlook")
    assert "humidity is at most 77" in result.stdout
    assert not result.stderr


def test_a_value_spelt_first_does_not_make_a_header(tmp_path):
    rows = tmp_path / "seats.csv"
    rows.write_text("yes,first,40\nyes,first,31\nno,third,22\nno,third,50\n")
    assert "of 4 rows" in train(rows, "--target", "first", "-o", tmp_path / "m.json").stdout
    arguments = ["rules", tmp_path / "m.json", "--data", rows, "--target", "first"]
    assert "counted on 4 rows" in CliRunner().invoke(main, list(map(str, arguments))).stdout


def test_the_working_does_not_obey_codes_in_the_text(tmp_path):
    (tmp_path / "t.csv").write_text('kind,y\n"a\nb",\x1b[31mno\nc,yes\n')
    arguments = ["--target", "y", "--algorithm", "id3", "--show-gains"]
    shown = train(tmp_path / "t.csv", *arguments).stdout
    assert r"kind = a\nb: 1 row (\x1b[31mno 1)" in shown


def test_a_language_without_rules_is_refused(tmp_path):
    arguments = ["--language", "zh", "-o", tmp_path / "m.py"]
    assert "holds none" in train("iris.csv", "--target", "class", *arguments, status=2).stderr


@pytest.mark.parametrize(("mark", "flag"), [(" ", "space"), ("，", "，")])
def test_a_rare_separator_is_asked_for(mark, flag, tmp_path):
    rows = tmp_path / "rows.txt"
    rows.write_text("色泽,好瓜\n青绿,是\n乌黑,否\n".replace(",", mark), encoding="utf-8")
    assert "--separator" in train(rows, "--target", "好瓜", status=2).stderr
    assert "of 2 rows" in train(rows, "--target", "好瓜", "--separator", flag).stdout


def test_percentages_and_money_train_and_score_as_the_numbers_behind_them(run):
    rows = [(k / 1000, k % 7 * 400, "yes" if k > 11 and k % 7 > 2 else "no") for k in range(40)]
    plain, shown = (pd.DataFrame(rows, columns=["rate", "fee", "y"]) for _ in range(2))
    shown["rate"], shown["fee"] = shown.rate.map("{:.1%}".format), shown.fee.map("${:,.2f}".format)
    plain.to_csv("plain.csv", index=False)
    shown.to_csv("shown.csv", index=False)
    rules = run("train shown.csv --target y").stdout
    assert "rate is at most 0.011" in rules
    assert rules == run("train plain.csv --target y").stdout
    run("train plain.csv --target y -o m.treeport.json")
    assert run("predict m.treeport.json shown.csv").stdout.split()[1:] == plain.y.tolist()


def test_a_tree_with_a_leaf_for_each_row_gets_advice(run):
    pd.DataFrame({"x": range(40), "y": [k * k / 7 for k in range(40)]}).to_csv("t.csv", index=False)
    assert "40 leaves for 40 rows" in run("train t.csv --target y --folds 0").stderr
    assert "leaves" not in run("train t.csv --target y --folds 0 --max-depth 4").stderr
