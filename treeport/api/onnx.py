"""`to_onnx`, and the bridge to skl2onnx."""

from typing import Any

from treeport.api.sources import import_model, original_of
from treeport.exporters.onnx import OnnxExport, export_onnx
from treeport.extras import require
from treeport.files import PathLike
from treeport.ir.input_types import check_holds_dates, check_input_type


def to_onnx(
    source: Any,
    *,
    input_type: str = "float64",
    ml_opset: int = 5,
    templates: PathLike | None = None,
) -> OnnxExport:
    """Export a model as an ONNX graph that computes in double, whatever `input_type` it takes.

    `save("model.onnx")` and `bytes(export)` give the binary model, and `str(export)` its text.
    The input is one matrix `X`, or one column per feature if any is text. The outputs are `label`
    and `probabilities`, or `variable` for regression. Older runtimes need `ml_opset` 3 or 1.
    """
    model = import_model(source)
    check_holds_dates(check_input_type(input_type), model.features)
    return export_onnx(
        model,
        input_type=input_type,
        ml_opset=ml_opset,
        templates=templates,
        original=original_of(source),
    )


def register_with_skl2onnx() -> None:
    """Let skl2onnx convert treeport's estimators as members of another ensemble, such as a vote.

    Alone, in a Pipeline or in a search, they need no registering.
    """
    require("skl2onnx", "Registering with skl2onnx")
    from treeport.api.estimators import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier
    from treeport.api.skl2onnx_converter import register

    for kind in (ID3Classifier, C45Classifier, CARTClassifier, CARTRegressor):
        register(kind)
