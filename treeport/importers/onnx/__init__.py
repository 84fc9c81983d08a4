"""ONNX models as a source.

The graph is executed symbolically for one row. Most graphs turn out to be a plain forest, with
their steps folded into its splits. The rest become a program.
"""

from contextlib import suppress
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from treeport.errors import InputError, TreeportError, UnsupportedError
from treeport.files import read_bytes
from treeport.importers.folders import DAMAGE, inside, naming_file
from treeport.importers.onnx.ensembles import TREE_OPERATORS
from treeport.importers.onnx.ports import Ports
from treeport.importers.onnx.readers import ForestReader, ProgramReader
from treeport.importers.opened import Opened
from treeport.importers.options import ImportOptions
from treeport.ir import Scorer
from treeport.ir.frozen import check, invalid


def read(content: bytes, options: ImportOptions, folder: Path | None = None) -> Opened:
    proto = parse(content, folder)
    return Opened(convert(proto, options), lambda: proto)


def parse(content: bytes, folder: Path | None = None) -> onnx.ModelProto:
    """With `folder`, large tensors may be in files of their own there."""
    try:
        proto = onnx.load_model_from_string(content)
    except DecodeError as error:
        raise invalid("the ONNX file is damaged or cut short") from error
    for tensor in proto.graph.initializer:
        if folder is not None and external_data_helper.uses_external_data(tensor):
            where = {entry.key: entry.value for entry in tensor.external_data}
            with naming_file(path := inside(folder, where["location"])):
                data = read_bytes(path)[int(where.get("offset", 0)) :]
                check(len(data) >= (size := int(where.get("length", len(data)))), "it is cut short")
            tensor.raw_data, tensor.data_location = data[:size], onnx.TensorProto.DEFAULT
            del tensor.external_data[:]
    return proto


def convert(source: object, options: ImportOptions) -> Scorer:
    if not isinstance(source, onnx.ModelProto):
        raise InputError(f"Cannot convert an ONNX {type(source).__name__}. Pass the ModelProto.")
    check(source.graph.node and source.graph.output, "the ONNX graph is empty")
    if not any(node.op_type in TREE_OPERATORS for node in source.graph.node):
        raise UnsupportedError(
            f"The ONNX graph has no trees: it uses none of {', '.join(TREE_OPERATORS)}. "
            "Convert the model that it was made from instead."
        )
    try:
        ports = Ports(source, options)
        with suppress(UnsupportedError):
            return ForestReader(source, ports).model()
        return ProgramReader(source, ports).model()
    except TreeportError:
        raise
    except DAMAGE as error:
        raise invalid(f"its tensors do not fit together ({error})") from error
