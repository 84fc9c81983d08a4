"""scikit-learn's base classes if it is installed, and otherwise minimal replacements."""

import dataclasses
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from treeport.errors import InputError


class BaseEstimator:
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: getattr(self, field.name) for field in fields}

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise InputError(f"There is no option {name}. Choose from: {', '.join(known)}.")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = type(self)().get_params()
        changed = [
            f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(defaults[k])
        ]
        return f"{type(self).__name__}({', '.join(changed)})"


class ClassifierMixin: ...


class RegressorMixin: ...


class NotFittedError(ValueError, AttributeError): ...


class DataConversionWarning(UserWarning): ...


if not TYPE_CHECKING:
    with suppress(ImportError):
        from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: F401
        from sklearn.exceptions import DataConversionWarning, NotFittedError  # noqa: F401
