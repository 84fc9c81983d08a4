"""Save and load pyspark's objects. Only this module needs a JVM."""

import atexit
import importlib
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from treeport import extras
from treeport.errors import EngineError, InputError, UnsupportedError
from treeport.importers.spark.saved import Stage, read_stages
from treeport.jvm import spark_session

_MODULES = ("feature", "classification", "regression")
_STAGES_OF: weakref.WeakKeyDictionary[Any, Sequence[Stage]] = weakref.WeakKeyDictionary()


def save(model: Any) -> Sequence[Stage]:
    """The model's stages, saved to a temporary folder that lives as long as the model."""
    name, ml = type(model).__name__, extras.require("pyspark.ml", "A Spark model")
    if isinstance(model, ml.Estimator):
        raise InputError(
            f"This Spark {name} is not fitted. Convert the model that its fit returns."
        )
    if not (isinstance(model, ml.Transformer) and hasattr(model, "write")):
        raise UnsupportedError(
            f"Cannot convert a Spark {name}. Pass a fitted model from pyspark.ml: a decision tree, "
            "a random forest, a GBT or a PipelineModel that ends in one."
        )
    advice = (
        "Save it with model.save(path), copy that folder to this machine, and open it with "
        "treeport.load."
    )
    if not session().conf.get("spark.master", "").startswith("local"):
        raise UnsupportedError(f"This {name} is on a cluster, which saves it elsewhere. {advice}")
    folder = tempfile.TemporaryDirectory(prefix="treeport-")
    weakref.finalize(model, folder.cleanup)
    path = Path(folder.name, name)
    try:
        model.write().save(_url(path))
    except Exception as error:  # Errors from the JVM come in several classes.
        raise EngineError(f"Spark cannot save this {name}: {_first_line(error)}") from error
    _STAGES_OF[model] = stages = read_stages(path)
    return stages


def stages_of(model: Any) -> Sequence[Stage]:
    """The model's stages, cached because saving takes Spark several seconds."""
    return _STAGES_OF.get(model) or save(model)


def load(stages: Sequence[Stage]) -> Any:
    """Load a PipelineModel stage by stage, so Spark loads only classes that we checked."""
    session()
    modules = [importlib.import_module(f"pyspark.ml.{name}") for name in _MODULES]
    loaded = []
    for stage in {(own := s.owner or s).folder: own for s in stages}.values():
        kind = next(
            getattr(module, stage.kind) for module in modules if hasattr(module, stage.kind)
        )
        try:
            loaded.append(kind.load(_url(stage.folder)))
        except Exception as error:  # As above.
            raise EngineError(f"Spark cannot load {stage.folder}: {_first_line(error)}") from error
    model = importlib.import_module("pyspark.ml").PipelineModel(loaded)
    _STAGES_OF[model] = stages
    return model


def session() -> Any:
    sessions = extras.require("pyspark.sql", "Comparing with Spark itself").SparkSession
    if (active := sessions.getActiveSession()) is not None:
        return active
    return _until_exit().enter_context(spark_session())


@cache
def _until_exit() -> ExitStack:
    atexit.register((stack := ExitStack()).close)
    return stack


def _url(path: Path) -> str:
    """Hadoop takes a bare path to be on its default file system, and does not unescape a URL."""
    return f"file:///{path.resolve().as_posix().lstrip('/')}"


def _first_line(error: Exception) -> str:
    return str(getattr(error, "java_exception", error)).strip().partition("\n")[0][:200]
