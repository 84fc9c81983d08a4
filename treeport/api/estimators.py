"""The learners as scikit-learn estimators, which also work where it is not installed."""

from functools import partial
from types import SimpleNamespace
from typing import Any, Self, cast

import numpy as np

from treeport.api.model import Model
from treeport.arrays import Array, Floats
from treeport.errors import InputError, TreeportError, warn
from treeport.ir import Forest
from treeport.learn import algorithms, sklearn_bases
from treeport.learn.examples import chosen_positions
from treeport.learn.performance import r_squared
from treeport.learn.pruning import cost_complexity_path
from treeport.learn.suspects import unparsed_text_warnings, warn_each
from treeport.tables.frames import as_column, as_table
from treeport.tables.table import Column, Table


class NotFittedError(TreeportError, sklearn_bases.NotFittedError):
    """An estimator was used before `fit`."""


class _TreeEstimator(sklearn_bases.BaseEstimator, algorithms.Algorithm):
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Learn a tree from a frame, an array or a list of rows.

        `X_val` and `y_val` are the rows that `pruning="pre"` or `"post"` judges splits on.
        Without them, `validation_fraction` of the rows are held out.
        """
        table, answers = _table(X), self._answers(y)
        examples = algorithms.prepare(self, table, answers, _weights(sample_weight))
        warn_each(
            unparsed_text_warnings(examples, chosen_positions(table, self.categorical_features))
        )
        if (X_val is None) != (y_val is None):
            raise InputError("Give both X_val and y_val, or neither.")
        validation = None if X_val is None else examples.like(_table(X_val), self._answers(y_val))
        self.model_ = Model(algorithms.learn(self, examples, validation))
        self.n_features_in_ = len(table.names)
        vars(self).pop("feature_names_in_", None)
        if table.has_names:
            self.feature_names_in_ = np.array(table.names, dtype=object)
        if examples.target.classes is not None:
            self.classes_ = np.array(examples.target.classes, dtype=answers.values.dtype)
        return self

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the total decrease in impurity."""
        [tree] = self._treeport_model().trees
        weight, impurity = tree.statistics.weight, tree.statistics.impurity
        assert weight is not None
        assert impurity is not None
        costs, splits = weight * impurity, ~tree.is_leaf
        falls = costs - np.bincount(tree.parent[1:], costs[1:], tree.node_count)
        totals = np.bincount(tree.feature[splits], falls[splits].clip(0), self.n_features_in_)
        return totals / (totals.sum() or 1.0)

    def get_depth(self) -> int:
        return self._treeport_model().trees[0].depth

    def get_n_leaves(self) -> int:
        return len(self._treeport_model().trees[0].leaves)

    def _treeport_model(self) -> Forest:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return cast(Forest, self.model_._treeport_model())

    def _leaf_values(self, X: Any) -> Floats:
        model, table = self._treeport_model(), _table(X)
        by_position = not (table.has_names and model.has_feature_names)
        if by_position and table.names and len(table.names) != self.n_features_in_:
            raise InputError(
                f"X has {len(table.names)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return model.raw_scores(model.read(table))

    def _answers(self, y: Any) -> Column:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if np.asarray(y, dtype=object if isinstance(y, list) else None).shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected."
            warn(message, sklearn_bases.DataConversionWarning)
            return _table(y).column_at(0)
        return as_column(y, "y")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    # skl2onnx looks for these three methods on an estimator that it does not know.

    def onnx_parser(self) -> Any:
        return partial(_skl2onnx_converter().register_and_declare_outputs, self)

    def onnx_shape_calculator(self) -> Any:
        return _skl2onnx_converter().set_shapes

    def onnx_converter(self) -> Any:
        return _skl2onnx_converter().add_graph


def _skl2onnx_converter() -> Any:
    from treeport.api import skl2onnx_converter  # Late: it needs skl2onnx.

    return skl2onnx_converter


def _table(X: Any) -> Table:
    is_only_array_like = hasattr(X, "__array__") and not hasattr(X, "columns")
    if is_only_array_like and not isinstance(X, np.ndarray):
        X = np.asarray(X)
    if isinstance(X, np.ndarray) and X.ndim == 2 and len(X) and not X.size:
        raise InputError(
            f"The data has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required."
        )
    return as_table(X)


def _weights(sample_weight: Any) -> Column | None:
    return None if sample_weight is None else as_column(sample_weight, "sample_weight")


class _Classifier(sklearn_bases.ClassifierMixin, _TreeEstimator):
    def predict(self, X: Any) -> Array:
        indices = self._leaf_values(X).argmax(axis=1)
        labels: Array = self.classes_.take(indices)
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """The classes' shares of each row's leaf, in the order of `classes_`."""
        return self._leaf_values(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        hits = self.predict(X).astype(object) == self._answers(y).values.astype(object)
        return float(np.average(hits, weights=sample_weight))


class _CostComplexity(_TreeEstimator):
    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The `ccp_alphas` worth trying, and the leaves' `impurities` under each."""
        examples = algorithms.prepare(self, _table(X), self._answers(y), _weights(sample_weight))
        alphas, impurities = cost_complexity_path(algorithms.grow(self, examples))
        return SimpleNamespace(ccp_alphas=alphas, impurities=impurities)


class ID3Classifier(_Classifier, algorithms.ID3):
    """Splits by information gain, with a branch for each value of a category.

    Text, category and boolean columns are categories. So are integer columns, unless
    `categorical_features` lists the numeric columns that are (by name, position or mask).

    A node stays a leaf at `max_depth`, below `min_samples_split` rows, at or below `min_impurity`,
    or if no split has `min_gain` and two branches of `min_samples_leaf` rows.
    `pruning="pre"` or `"post"` keeps only the splits that help on validation rows: see `fit`.
    """


class C45Classifier(_Classifier, algorithms.C45):
    """Splits by gain ratio and prunes by estimated error. The defaults are those of Weka's J48.

    A lower `confidence` prunes more; `subtree_raising` lets a branch take its parent's place;
    `pruning=None` leaves the tree unpruned. The other options are those of `ID3Classifier`,
    except that integers are numbers, and that a row counts for its sample weight.
    """


class CARTClassifier(_Classifier, _CostComplexity, algorithms.CART):
    """Splits in two by the Gini index.

    `category_splits` is "subset" for the best two sets of values, or "one_vs_rest".
    `ccp_alpha` is the price of a leaf in cost-complexity pruning, as in scikit-learn.
    The other options are those of `ID3Classifier`, except that integers are numbers.
    """


class CARTRegressor(sklearn_bases.RegressorMixin, _CostComplexity, algorithms.RegressionCART):
    """Splits in two by squared error. The options are those of `CARTClassifier`."""

    def predict(self, X: Any) -> Floats:
        return self._leaf_values(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the variance that the tree explains."""
        return r_squared(self._answers(y).numbers(), self.predict(X), sample_weight)
