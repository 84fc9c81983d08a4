"""Files that hold Python objects: pickle and joblib, which can run code, and skops."""

import io
import zipfile
from typing import Any

from treeport import extras, limits
from treeport.errors import (
    EngineError,
    InputError,
    InvalidModelError,
    TreeportError,
    UnsupportedError,
)
from treeport.importers.foreign import archive_refusal
from treeport.importers.opened import Opened
from treeport.importers.options import ImportOptions
from treeport.importers.registry import import_source, library_of
from treeport.importers.skops_boosters import BOOSTER_TYPES, check_boosters

# What fitted trees, pipelines and searches hold, beyond the types that skops trusts by itself.
_SKOPS_TYPES = frozenset(
    (
        # skops leaves these two out because their indices are unchecked. The importer checks
        # them, before anything asks the estimator to predict.
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.tree._tree.Tree",
        *BOOSTER_TYPES,
        "builtins.object",
        "functools.partial",
        "numpy.dtype",
        "numpy.number",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.calibration._TemperatureScaling",
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.compose._column_transformer._RemainderColsList",
        "sklearn.feature_selection._mutual_info.mutual_info_classif",
        "sklearn.feature_selection._mutual_info.mutual_info_regression",
        "sklearn.multiclass._ConstantPredictor",
        "sklearn.utils._bunch.Bunch",
        "sklearn.utils._metadata_requests.MetadataRequest",
        "sklearn.utils._metadata_requests.MethodMetadataRequest",
        "sklearn.utils.validation.check_array",
        *(
            f"sklearn.feature_selection._univariate_selection.{name}"
            for name in ("chi2", "f_classif", "f_regression", "r_regression")
        ),
        *(
            f"sklearn.metrics._scorer.{name}"
            for name in ("_CurveScorer", "_MultimetricScorer", "_PassthroughScorer", "_Scorer")
        ),
        *(
            f"sklearn.metrics._classification.{name}"
            for name in (
                "accuracy_score", "balanced_accuracy_score", "brier_score_loss", "f1_score",
                "fbeta_score", "log_loss", "matthews_corrcoef", "precision_score", "recall_score",
            )
        ),
        "sklearn.metrics._ranking.average_precision_score",
        "sklearn.metrics._ranking.roc_auc_score",
        *(
            f"sklearn.metrics._regression.{name}"
            for name in (
                "mean_absolute_error", "mean_squared_error", "r2_score", "root_mean_squared_error",
            )
        ),
        *(
            f"sklearn.model_selection._split.{name}"
            for name in (
                "GroupKFold", "GroupShuffleSplit", "KFold", "PredefinedSplit", "RepeatedKFold",
                "RepeatedStratifiedKFold", "ShuffleSplit", "StratifiedGroupKFold",
                "StratifiedKFold", "StratifiedShuffleSplit", "TimeSeriesSplit",
            )
        ),
    )
)  # fmt: skip


def read_pickle(content: bytes, options: ImportOptions, *, trust_pickle: bool) -> Opened:
    if not trust_pickle:
        raise InputError(
            "This is a pickle or joblib file, and loading one runs whatever code its author put "
            "in it. If you trust where it came from, pass --trust-pickle (in Python, "
            "trust_pickle=True). Otherwise ask for a skops file, or the library's own format."
        )
    joblib = extras.require("joblib", "Reading a pickle or joblib file")
    try:
        source = joblib.load(io.BytesIO(content))
    except ImportError as error:
        raise _needs_module(error) from error
    except Exception as error:  # Unpickling runs the file's own code, which can raise anything.
        raise InvalidModelError(
            f"The file cannot be unpickled ({type(error).__name__}: {error}). It is damaged, or "
            "it needs code or library versions that are not here. Convert the model where it was "
            "trained, and save it as *.treeport.json."
        ) from error
    return _opened(source, options)


def read_skops(content: bytes, options: ImportOptions) -> Opened:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
    except zipfile.BadZipFile as error:
        raise _damaged(error) from error
    if "schema.json" not in sizes:
        raise UnsupportedError(archive_refusal(list(sizes)))
    limits.FILE_BYTES.check(sum(sizes.values()), "The file, decompressed,")
    skops = extras.require("skops.io", "Reading a skops file")
    try:
        types = skops.get_untrusted_types(data=content)
        unknown = sorted(set(types) - _SKOPS_TYPES)
        if not unknown:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                check_boosters(archive)
            source = skops.loads(content, trusted=types)
    except TreeportError:
        raise
    except ImportError as error:
        raise _needs_module(error) from error
    except Exception as error:  # skops passes on whatever its many readers raise.
        raise _damaged(error) from error
    if unknown:
        raise UnsupportedError(
            f"The skops file holds types that treeport does not load: {', '.join(unknown)}. If "
            "you trust them, load it with skops.io.load(path, trusted=[...]), and pass the result "
            "to treeport.convert."
        )
    return _opened(source, options)


def _needs_module(error: ImportError) -> EngineError:
    return EngineError(
        f"The file needs a module that cannot be imported ({error}). "
        "Install the packages, at the versions, that the model was saved with."
    )


def _damaged(error: Exception) -> InvalidModelError:
    return InvalidModelError(
        f"The skops file is damaged or cut short ({type(error).__name__}: {error}). "
        "Copy or save it again."
    )


def _opened(source: Any, options: ImportOptions) -> Opened:
    model = import_source(source, options)
    # A treeport model or a nested dict has no library to ask.
    has_library = hasattr(source, "fit") or library_of(source) is not None
    return Opened(model, (lambda: source) if has_library else None, source)
