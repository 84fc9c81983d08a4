"""Run a pipeline's steps on stand-ins. Users' steps are traced, and libraries' have formulas."""

from treeport.importers.tracing.steps import containers, libraries, scikit_learn  # noqa: F401
from treeport.importers.tracing.steps.running import STEPS, StepError, formula_of, run_step

__all__ = ["STEPS", "StepError", "formula_of", "run_step"]
