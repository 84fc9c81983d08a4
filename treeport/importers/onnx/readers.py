"""Execute a graph symbolically, to recover a Forest or a Program."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from treeport.errors import UnsupportedError
from treeport.importers.onnx import arithmetic, estimators, shapes, softmax
from treeport.importers.onnx.columns import Column, Inputs
from treeport.importers.onnx.ensembles import TREE_OPERATORS, adds_in_float32, read_ensemble
from treeport.importers.onnx.operators import Operator, as_array
from treeport.importers.onnx.ports import Ports
from treeport.importers.onnx.scores import Choice, Raw, Scores, finish
from treeport.importers.onnx.tensors import (
    Listed,
    RawText,
    Tensor,
    as_cells,
    cells_of,
    numbers_of,
)
from treeport.importers.onnx.trees import TreeInput
from treeport.ir import (
    Aggregation,
    Call,
    Expr,
    Feature,
    Forest,
    Input,
    LinkKind,
    Origin,
    Program,
    ProgramBuilder,
    Ref,
    Result,
    Target,
)
from treeport.ir.expressions import call, where
from treeport.ir.frozen import check
from treeport.ir.program_builder import as_input, code_of, in_float32, substitute
from treeport.names import UniqueNames

_OPERATORS = shapes.OPERATORS | arithmetic.OPERATORS | estimators.OPERATORS
_OTHER_OUTPUTS = (
    "The ONNX graph's outputs are neither one prediction, nor a label and the probabilities "
    "that it was chosen from. Convert the model that the graph was made from instead."
)


class _Reader:
    def __init__(self, proto: onnx.ModelProto, ports: Ports) -> None:
        self._proto, self._ports, self._is_float32 = proto, ports, False
        self._inputs = Inputs(ports.names, ports.types)
        self._values: dict[str, Any] = {t.name: as_array(t) for t in proto.graph.initializer}
        cells = map(self._input, range(len(ports.names)))
        for name, dtype, shape in ports.tensors:
            own = [next(cells) for _ in range(math.prod(shape))]
            self._values[name] = Tensor(as_cells(own, shape), dtype)

    def _input(self, position: int) -> Expr | RawText:
        x, dtype = Input(position), self._ports.types[position]
        if dtype.kind == "O":
            return RawText(position, self._inputs.named.setdefault(position, {}))
        if (categories := self._ports.categories.get(position)) is not None:
            self._inputs.named[position] = {value: k for k, value in enumerate(categories)}
            return where(x < 0, math.nan, x)
        return call("round32", x) if dtype == np.float32 else x > 0.5 if dtype.kind == "b" else x

    def _outputs(self) -> list[Any]:
        for node in self._proto.graph.node:
            inputs = [self._value(name) if name else None for name in node.input]
            results = self._run(Operator.of(node), inputs)
            results = results if isinstance(results, list) else [results]
            self._values.update(zip(node.output, results, strict=False))
        return [self._value(port.name) for port in self._proto.graph.output]

    def _value(self, name: str) -> Any:
        check(name in self._values, f'no node or input gives the tensor "{name}"')
        return self._values[name]

    def _run(self, operator: Operator, inputs: list[Any]) -> Any:
        match operator.kind, inputs:
            case "Identity", [_]:
                return inputs
            case "Constant", [] if "value" in operator.attributes:
                return operator.attributes["value"]
            case kind, [Tensor() as tensor] if kind in TREE_OPERATORS:
                check(tensor.cells.ndim in (1, 2), "the trees do not read a row")
                return self._trees(operator, tensor)
            case kind, _ if kind in _OPERATORS:
                return _OPERATORS[kind](operator, *inputs)
        raise operator.refuse("treeport does not know this operator")

    def _trees(self, operator: Operator, tensor: Tensor) -> list[Any]:
        raise NotImplementedError

    @property
    def _origin(self) -> Origin:
        producer = f"{self._proto.producer_name!s} {self._proto.producer_version!s}".strip()
        return Origin("ONNX", "", producer and f"by {producer}", self._is_float32)


def _forest(raw: Raw, features: Sequence[Feature], targets: Sequence[Target]) -> Forest:
    aggregation = Aggregation.SUM if raw.divisor == 1 else Aggregation.MEAN
    return Forest(tuple(features), raw.trees, tuple(targets), raw.base, aggregation, raw.divisor)


class ForestReader(_Reader):
    """Reads a graph whose steps all fold into splits, and which ends in a link and a label."""

    def model(self) -> Forest:
        scores, targets = _answer(self._outputs())
        features = [self._inputs.feature(k) for k in range(len(self._ports.names))]
        forest = _forest(scores.raw, features, targets)
        return replace(forest, has_feature_names=self._ports.has_names, origin=self._origin)

    def _run(self, operator: Operator, inputs: list[Any]) -> Any:
        kinds = set(map(type, inputs))
        if operator.kind == "Identity" or not kinds & {Scores, Choice, softmax.Part}:
            return super()._run(operator, inputs)
        if softmax.Part in kinds or (operator.kind == "Gather" and Scores in kinds):
            return softmax.follow(operator, inputs)
        self._is_float32 |= operator.kind == "Cast" and operator.cast_type() == np.float32
        return finish(operator, inputs)

    def _trees(self, operator: Operator, tensor: Tensor) -> list[Any]:
        values = numbers_of(tensor).ravel()

        def column(index: int, _: bool) -> Column:
            if (found := self._inputs.column(values[index], may_name_numbers=True)) is None:
                raise operator.refuse()
            return found

        self._is_float32 |= adds_in_float32(operator, tensor.dtype)
        return read_ensemble(operator, TreeInput(len(values), tensor.dtype, column, self._inputs))


def _answer(outputs: list[Any]) -> tuple[Scores, tuple[Target, ...]]:
    match outputs:
        case [Scores(is_paired=False) as scores]:
            if scores.link.kind is not LinkKind.SOFTMAX:
                return scores, (Target(link=scores.link),) * len(scores.raw.base)
        case [Choice() as choice, Scores() as scores] if choice.raw is scores.raw:
            count = len(scores.raw.base)
            classes = choice.classes or (tuple(range(choice.count)) if choice.is_position else ())
            if len(classes) == count + scores.is_paired and scores.is_paired <= bool(choice.cut):
                return scores, (Target(classes, count, scores.link, choice.cut),)
    raise UnsupportedError(_OTHER_OUTPUTS)


class ProgramReader(_Reader):
    """Reads any other graph. Each tree operator becomes a forest, with steps around it."""

    def __init__(self, proto: onnx.ModelProto, ports: Ports) -> None:
        super().__init__(proto, ports)
        self._runs: list[tuple[Raw, Inputs, list[Expr], list[Expr]]] = []
        """The trees, their features, the values of those that are computed, and their scores."""

    def _trees(self, operator: Operator, tensor: Tensor) -> list[Any]:
        values, shared = numbers_of(tensor).ravel(), self._inputs
        names, types, taken = [*shared.names], [*shared.types], UniqueNames(shared.names)
        own, computed = Inputs(names, types, shared.named), []

        def column(index: int, is_ordered: bool) -> Column:
            found = shared.column(values[index], may_name_numbers=False)
            if found is not None and (is_ordered or found.lookup):
                return found
            computed.append(values[index])
            names.append(taken.take(f"column_{index}"))
            types.append(np.dtype(np.float64))
            return Column(len(names) - 1)

        *choices, scores = read_ensemble(
            operator, TreeInput(len(values), tensor.dtype, column, own)
        )
        assert isinstance(scores, Scores)
        count = len(scores.raw.base)
        raw: list[Expr] = [Ref(f"{len(self._runs)} {k}") for k in range(count)]
        self._runs.append((scores.raw, own, computed, raw))
        is_float32 = adds_in_float32(operator, tensor.dtype)
        is_one_leaf = len(scores.raw.trees) == 1 and not any(scores.raw.base)
        self._is_float32 |= is_float32
        raw = list(map(in_float32, raw)) if is_float32 and not is_one_leaf else raw
        outputs = scores.link.expressions(raw)
        outputs = [1 - outputs[0], *outputs] if scores.is_paired else outputs
        dtype = tensor.dtype if operator.kind == "TreeEnsemble" else np.dtype(np.float32)
        results = [Tensor(as_cells(outputs, (1, -1)), dtype, is_scored=True)]
        for choice in choices:
            assert isinstance(choice, Choice)
            classes = choice.classes or ()
            label = Listed(Target(classes, count, cut=choice.cut).label_expression(raw), classes)
            dtype = np.dtype(object if isinstance(classes[0], str) else np.int64)
            results.insert(0, Tensor(as_cells([label], (1,)), dtype, is_scored=True))
        return results

    def model(self) -> Program:
        outputs = self._outputs()
        if not all(isinstance(output, Tensor) for output in outputs) or len(outputs) > 2:
            raise UnsupportedError(_OTHER_OUTPUTS)
        self._is_float32 |= any(
            isinstance(value, Tensor) and value.is_scored and value.dtype == np.float32
            for value in self._values.values()
        )
        count = len(self._ports.names)
        builder = ProgramBuilder([as_input(self._inputs.feature(k)) for k in range(count)])
        new: dict[Expr, Expr] = {}
        for raw, own, computed, scores in self._runs:
            features = [own.feature(k) for k in range(len(own.names))]
            reads = [
                code_of(value, feature) if feature.is_named else value
                for value, feature in zip(substitute(computed, new), features[count:], strict=True)
            ]
            forest = replace(_forest(raw, features, [Target()] * len(scores)), origin=self._origin)
            new.update(zip(scores, builder.run(forest, [*builder.inputs, *reads]), strict=True))
        numbers = list(numbers_of(outputs[-1]).ravel())
        if len(outputs) == 1:
            result = Result.of_values(substitute(numbers, new))
        else:
            label = _label(outputs[0], len(numbers), is_own=self._ports.is_own)
            position, *chances = substitute([label.position, *numbers], new)
            result = Result.of_classes(label.values, chances, label=position)
        return builder.build(result, has_feature_names=self._ports.has_names, origin=self._origin)


def _label(output: Tensor, class_count: int, *, is_own: bool) -> Listed:
    match list(cells_of(output).ravel()):
        case [Listed(position, values)] if len(values) == class_count:
            return Listed(position, values)
        # treeport's own exports list one more, for a row that has no label.
        case [Listed(position, values)] if is_own and len(values) == class_count + 1:
            return Listed(where(position < class_count, position, math.nan), values[:-1])
        case [Call("argmax", scores) as position] if len(scores) == class_count:
            return Listed(position, tuple(range(class_count)))
    raise UnsupportedError(_OTHER_OUTPUTS)
