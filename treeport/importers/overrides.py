"""Refuse subclasses that override prediction, since only the library's own logic is imported."""

from treeport.errors import UnsupportedError
from treeport.importers.sources import source_of_class

# imbalanced-learn's Pipeline has methods of its own, which differ only in skipping samplers.
_KNOWN_PACKAGES = ("catboost", "imblearn", "lightgbm", "sklearn", "treeport", "xgboost")
_METHODS = ("predict", "predict_proba", "decision_function", "score_samples", "transform")


def overridden_method(source: object, methods: tuple[str, ...] = _METHODS) -> str | None:
    """The name of a library method that the object's own class overrides, if there is one."""
    for method in methods:
        owners = [kind for kind in type(source).__mro__ if method in vars(kind)]
        if owners and not _is_known(owners[0]) and any(map(_is_known, owners)):
            return method
    return None


def refuse_overrides(source: object, methods: tuple[str, ...] = _METHODS) -> None:
    if method := overridden_method(source, methods):
        base = next(k for k in type(source).__mro__ if _is_known(k) and hasattr(k, method))
        # The subclass may have the same name as its base.
        name = f"{_public_module(base)}.{base.__name__}"
        workaround = (
            f"To export what {name} itself would answer, set the `__class__` of a copy to {name}, "
            "and convert that."
            if _is_supported(base)
            else f"Nor is its base, {base.__name__}, a model that treeport supports."
        )
        raise UnsupportedError(
            f"Cannot convert this {type(source).__name__}: it has its own {method}, which treeport "
            f"cannot read. {workaround}"
        )


def _public_module(kind: type) -> str:
    package = kind.__module__.partition(".")[0]
    return kind.__module__.partition("._")[0] if package in ("sklearn", "imblearn") else package


def _is_supported(kind: type) -> bool:
    source = source_of_class(kind) if kind.__module__.startswith("sklearn.") else None
    return source is None or source.importer.supports(kind)


def _is_known(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in _KNOWN_PACKAGES
