"""Write what a release's users keep: model files, pickles, exports and template overrides.

Run it once for each release, with that release installed, and commit the folder that it makes:

    python tests/frozen/freeze.py

tests/test_compatibility.py then tests every such folder. Never edit one, or write it again.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import treeport

# File name: the model, and the exporter's options. verify reads no other format of rules.
EXPORTS = {
    "tree.py": ("tree", {}),
    "booster.py": ("booster", {}),
    "lookups.py": ("lookups", {}),
    "tree.sqlite.sql": ("tree", {"table": "t", "rule_ids": True, "output_name": "Choice"}),
    "booster.sqlite.sql": ("booster", {"table": "t", "keep": ["id"], "probabilities": True}),
    "counts.sqlite.sql": ("counts", {"columns": {"age": "years"}}),
    "lookups.duckdb.sql": ("lookups", {"table": "t", "view": "scored", "probabilities": True}),
    "counts.duckdb.sql": ("counts", {"table": "t", "dbt": True}),
    "booster.postgres.sql": ("booster", {"table": "t", "view": "v", "probabilities": True}),
    "counts.snowflake.sql": ("counts", {"table": "t"}),
    "tree.c": ("tree", {"layout": "branches"}),
    "booster.c": ("booster", {"layout": "vector", "name": "churn"}),
    "counts.h": ("counts", {"layout": "compact", "form": "header", "input_type": "float32"}),
    "booster.onnx": ("booster", {}),
    "lookups.onnx": ("lookups", {}),
    "counts.onnxtxt": ("counts", {"input_type": "float32"}),
    "tree.txt": ("tree", {"format": "text"}),
    "booster.txt": ("booster", {"format": "text", "language": "zh"}),
    "lookups.md": ("lookups", {"format": "markdown"}),
    "booster.json": ("booster", {"format": "json"}),
}

# The blocks that docs/templates.md promises, and how each template's language writes a comment.
BLOCKS = {
    "python/module.py.j2": ("# {}", "header imports constants predict scores inputs footer"),
    "sql/export.sql.j2": ("-- {}", "header before create_view query"),
    "c/header.h.j2": ("/* {} */", "about includes sizes codes types functions extras"),
    "c/source.c.j2": ("/* {} */", "about includes guards entry_points classify names extras"),
    "onnx/model.onnxtxt.j2": ("# {}", "header metadata constants nodes"),
    "rules/text.txt.j2": ("{}", "header tables notes footer"),
    "rules/markdown.md.j2": ("<!-- {} -->", "header tables notes footer"),
    "rules/report.html.j2": (
        "<!-- {} -->",
        "header prediction importance form picture table notes footer",
    ),
}
OWN_BLOCKS = {
    "python/module.py.j2": {"header": "# Classes: {{ model.classes | literal }}\n"},
    "rules/report.html.j2": {"style": "/* our style */\n"},
}
WORDING = """\
{% extends "builtin/rules/en.toml.j2" %}
{% block changes %}
at_most = "{name} is up to {high}"
{% endblock %}
"""


def customers(count=200):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": random.integers(18, 80, count).astype(float),
            "plan": random.choice(["basic", "O'Neil", "色泽"], count),
            "region": random.choice(["north", "south"], count),
        }
    )
    score = table.age / 20 + 2 * (table.plan == "O'Neil") * (table.region == "north")
    table.loc[::9, "age"] = np.nan
    return table, score.to_numpy(), np.array(["low", "mid", "high"])[np.digitize(score, [2, 3.5])]


def estimators(table, score, labels):
    return {
        "id3": treeport.ID3Classifier().fit(table[["plan", "region"]], labels),
        "c45": treeport.C45Classifier(max_depth=2).fit(table, labels),
        "cart": treeport.CARTClassifier(max_depth=2).fit(table, labels),
        "cart_regressor": treeport.CARTRegressor(max_depth=2).fit(table, score),
    }


def models(table, score, labels):
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from xgboost import XGBRegressor

    texts = ["plan", "region"]
    booster = LGBMClassifier(n_estimators=2, num_leaves=3, min_data_per_group=5, verbose=-1)
    prepare = make_column_transformer(
        (StandardScaler(), ["age"]), (OneHotEncoder(handle_unknown="ignore"), texts)
    )
    counts = XGBRegressor(n_estimators=2, max_depth=3, objective="count:poisson")
    lookups = CatBoostClassifier(
        4, depth=3, one_hot_max_size=1, cat_features=texts, verbose=0, allow_writing_files=False
    )
    lookups.set_params(max_ctr_complexity=2)
    is_both = (table.plan == "basic") ^ (table.region == "north") ^ (table.age > 40)
    sources = {
        "tree": treeport.C45Classifier(max_depth=2).fit(table, labels),
        "booster": booster.fit(table.astype(dict.fromkeys(texts, "category")), labels),
        "counts": make_pipeline(prepare, counts).fit(table, score),
        "lookups": lookups.fit(table, is_both.astype(int)),
    }
    return {name: treeport.convert(source, data=table) for name, source in sources.items()}


def export(model, path, options):
    match path.suffix:
        case ".py":
            return treeport.to_python(model)
        case ".sql":
            return treeport.to_sql(model, dialect=path.suffixes[0][1:], **options)
        case ".c" | ".h":
            return treeport.to_c(model, **options)
        case ".onnx" | ".onnxtxt":
            return treeport.to_onnx(model, **options)
    return treeport.to_rules(model, exact=True, **options)


def overrides():
    """Each block keeps its content, after a comment that names it."""
    for template, (comment, blocks) in BLOCKS.items():
        bodies = {name: comment.format(f"our {name}") + "\n" for name in blocks.split()}
        for name, text in OWN_BLOCKS.get(template, {}).items():
            bodies[name] = bodies.get(name, "") + text
        parts = [
            f"{{% block {name} %}}\n{text}{{{{ super() }}}}\n{{% endblock %}}\n"
            for name, text in bodies.items()
        ]
        yield template, f'{{% extends "builtin/{template}" %}}\n' + "".join(parts)
    yield "rules/en.toml.j2", WORDING


def answers(predictor, rows):
    found = {"predict": predictor.predict(rows).tolist()}
    if np.asarray(found["predict"]).dtype.kind != "f":
        found["predict_proba"] = predictor.predict_proba(rows).tolist()
    return found


def main():
    folder = Path(__file__).with_name(treeport.__version__)
    folder.mkdir()
    table, score, labels = customers()
    converted = models(table, score, labels)
    for name, model in converted.items():
        model.save(folder / "models" / f"{name}.treeport.json")
    for name, (model, options) in EXPORTS.items():
        path = folder / "exports" / name
        export(converted[model], path, options).save(path)
    for template, text in overrides():
        (folder / "templates" / template).parent.mkdir(parents=True, exist_ok=True)
        (folder / "templates" / template).write_text(text, encoding="utf-8")

    objects = converted | estimators(table, score, labels)
    labelled = table.assign(level=labels)
    objects["rules"] = treeport.extract_rules(converted["tree"], data=labelled, target="level")
    objects["summary"] = treeport.extract_rules(converted["booster"], data=table, max_rules=2)
    objects["compiled"] = treeport.compile(converted["booster"])
    objects["compiled_regressor"] = treeport.compile(converted["counts"])
    rows = pd.concat([table[:11], table[1:2].assign(plan="unseen")])
    recorded = {name: answers(predictor, rows) for name, predictor in objects.items()}
    # The repository holds no machine code, so these are built again, as on any other machine.
    for name in ("compiled", "compiled_regressor"):
        vars(objects[name]).update(_binary=b"", _machine="another")
    (folder / "pickles").mkdir()
    for name, predictor in objects.items():
        (folder / "pickles" / f"{name}.pickle").write_bytes(pickle.dumps(predictor))
    document = {"rows": json.loads(rows.to_json(orient="records")), "answers": recorded}
    (folder / "answers.json").write_text(json.dumps(document) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
