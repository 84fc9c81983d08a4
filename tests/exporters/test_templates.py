import pytest

import treeport
from tests.random_models import random_model
from tests.support import assert_verifies
from treeport.exporters.export import read_settings, settings_line

EXTENDS = '{% extends "builtin/python/module.py.j2" %}'


def export_with(folder, text):
    (folder / "python").mkdir()
    (folder / "python" / "module.py.j2").write_text(text)
    return treeport.to_python(random_model(0), templates=folder)


def test_a_folder_overrides_one_block_and_keeps_the_rest(tmp_path):
    export = export_with(tmp_path, EXTENDS + "{% block header %}# Ours\n{% endblock %}")
    assert str(export).startswith("# Ours\n")
    assert_verifies(export)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n{% if %}", "module.py.j2, line 2"),
        (EXTENDS + "{% block header %}{{ nosuch }}{% endblock %}", "'nosuch' is undefined"),
        ('{% extends "python/module.py.j2" %}', "extends itself"),
    ],
)
def test_a_faulty_template_is_named(tmp_path, text, message):
    with pytest.raises(treeport.TreeportError, match=message):
        export_with(tmp_path, text)


@pytest.mark.parametrize(("name", "message"), [("absent", "does not exist"), ("", "overrides")])
def test_a_folder_that_changes_nothing_is_refused(tmp_path, name, message):
    with pytest.raises(treeport.TreeportError, match=message):
        treeport.to_python(random_model(0), templates=tmp_path / name)


def test_settings_survive_any_comment():
    settings = {"target": "c", "names": {"*/ --> ??/": ["${x} {{ x }} %s \\ \" ' \n 色 😀"]}}
    line = settings_line(settings)
    assert line.isascii()
    assert not any(mark in line for mark in ("*/", "--", "??", "$", "{{", "}}", "%", "'", "\n"))
    assert read_settings(f"/* header\n * {line}\n */") == settings
