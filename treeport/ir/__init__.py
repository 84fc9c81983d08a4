"""The intermediate representation: what every importer makes and every exporter reads.

Start with `forest` and `program`. A new op, such as a link function, is one row in `ops`.
"""

from treeport.ir.builder import CategorySplit, LinearLeaf, TreeDraft, build_tree
from treeport.ir.contribute import Contribute
from treeport.ir.expressions import Call, Const, Expr, Input, Ref
from treeport.ir.feature import UNSEEN, Coding, Feature, Value
from treeport.ir.forest import Aggregation, Derived, Forest, require_forest
from treeport.ir.program import Let, Output, Program, Role, Run
from treeport.ir.program_builder import ProgramBuilder, Result, as_program
from treeport.ir.rows import Answers, Rows
from treeport.ir.scorer import Origin, Scorer
from treeport.ir.target import Cut, Link, LinkKind, Target
from treeport.ir.tree import LinearLeaves, Statistics, Tree

__all__ = [
    "UNSEEN",
    "Aggregation",
    "Answers",
    "Call",
    "CategorySplit",
    "Coding",
    "Const",
    "Contribute",
    "Cut",
    "Derived",
    "Expr",
    "Feature",
    "Forest",
    "Input",
    "Let",
    "LinearLeaf",
    "LinearLeaves",
    "Link",
    "LinkKind",
    "Origin",
    "Output",
    "Program",
    "ProgramBuilder",
    "Ref",
    "Result",
    "Role",
    "Rows",
    "Run",
    "Scorer",
    "Statistics",
    "Target",
    "Tree",
    "TreeDraft",
    "Value",
    "as_program",
    "build_tree",
    "require_forest",
]
