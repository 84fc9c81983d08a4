"""A subclass is read as its library's class, which is right only if it answers as that does."""

from inspect import isabstract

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
        base = next(k for k in type(source).__mro__ if _is_known(k) and hasattr(k, method))
        # The subclass may have the same name as its base.
        name = f"{_public_module(base)}.{base.__name__}"
        way_round = (
            f"To export what {name} itself would answer, set the `__class__` of a copy to {name}, "
            "and convert that."
            if _is_supported(base)
            else f"Nor is its base, {base.__name__}, a model that treeport supports."
        )
        raise UnsupportedError(
            f"Cannot convert this {type(source).__name__}: it has its own {method}, which treeport "
            f"cannot read. {way_round}"
        )


def _public_module(kind: type) -> str:
    package = kind.__module__.partition(".")[0]
    return kind.__module__.partition("._")[0] if package in ("sklearn", "imblearn") else package


def _is_supported(kind: type) -> bool:
    if not kind.__module__.startswith("sklearn."):
        return True
    from treeport.importers.sklearn import CONVERTERS  # Late: that package builds on this module.

    names = {base.__name__ for base in kind.__mro__}
    return not (isabstract(kind) or names.isdisjoint([*CONVERTERS, "Pipeline", "TransformerMixin"]))


def _is_known(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in _KNOWN_PACKAGES
