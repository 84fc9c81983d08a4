"""The intermediate representation: what every importer makes and every exporter reads."""

from treeport.ir.builder import CategorySplit, LinearLeaf, TreeDraft, build_tree
from treeport.ir.feature import UNSEEN, Coding, Feature, Value
from treeport.ir.forest import Aggregation, Derived, Forest, Origin
from treeport.ir.rows import Answers, Rows
from treeport.ir.target import Cut, Link, LinkKind, Target
from treeport.ir.tree import LinearLeaves, Statistics, Tree

__all__ = [
    "UNSEEN",
    "Aggregation",
    "Answers",
    "CategorySplit",
    "Coding",
    "Cut",
    "Derived",
    "Feature",
    "Forest",
    "LinearLeaf",
    "LinearLeaves",
    "Link",
    "LinkKind",
    "Origin",
    "Rows",
    "Statistics",
    "Target",
    "Tree",
    "TreeDraft",
    "Value",
    "build_tree",
]
