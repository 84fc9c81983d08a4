"""A subclass is read as its library's class, which is right only if it answers as that does."""

from treeport.errors import UnsupportedError

# imbalanced-learn's Pipeline has methods of its own, which differ only in skipping samplers.
_KNOWN_PACKAGES = ("catboost", "imblearn", "lightgbm", "sklearn", "treeport", "xgboost")
_METHODS = ("predict", "predict_proba", "decision_function", "score_samples", "transform")


def overridden_method(source: object, methods: tuple[str, ...] = _METHODS) -> str | None:
    """One by which a known library's class answers, and that the object's own class replaces."""
    for method in methods:
        owners = [kind for kind in type(source).__mro__ if method in vars(kind)]
        if owners and not _is_known(owners[0]) and any(map(_is_known, owners)):
            return method
    return None


def refuse_overrides(source: object, methods: tuple[str, ...] = _METHODS) -> None:
    if method := overridden_method(source, methods):
        base = next(kind for kind in type(source).__mro__ if _is_known(kind)).__name__
        raise UnsupportedError(
            f"Cannot convert this {type(source).__name__}: it has its own {method}, which treeport "
            f"cannot read. To export what {base} itself would answer, set the `__class__` of a "
            f"copy to {base}, and convert that."
        )


def _is_known(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in _KNOWN_PACKAGES
