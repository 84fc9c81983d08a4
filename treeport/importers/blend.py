"""The weighted mean of several models, such as those of cross-validation's folds."""

from collections.abc import Sequence

from treeport.errors import InputError
from treeport.importers.members import Ensemble, import_member, mean
from treeport.importers.options import ImportOptions
from treeport.importers.wrappers import Blend
from treeport.ir import Program, Result, Scorer


def convert(blend: Blend, options: ImportOptions) -> Program:
    return blend_models([import_member(source, options) for source in blend.sources], blend)


def blend_models(members: Sequence[Scorer], blend: Blend) -> Program:
    _check_alike(members)
    ensemble, weights = Ensemble(members), blend.weights
    raw = ensemble.mean_raw_scores(weights)
    if not members[0].is_classifier:
        values = mean([result.values for result in ensemble.results], weights)
        return ensemble.finish(Result.of_values(values, raw), blend.origin)
    probabilities = mean([result.probabilities for result in ensemble.results], weights)
    per_target = [
        Result.of_classes(target.classes or (), probabilities[span]).predictions[0]
        for target, span in zip(members[0].targets, members[0].output_slices, strict=True)
    ]
    return ensemble.finish(Result(per_target, probabilities, raw or probabilities), blend.origin)


def _check_alike(members: Sequence[Scorer]) -> None:
    def described(model: Scorer) -> str:
        count = len(model.targets)
        return f"the classes {model.classes}" if model.is_classifier else f"{count} number(s)"

    for number, member in enumerate(members[1:], start=2):
        if (member.classes, len(member.targets)) != (members[0].classes, len(members[0].targets)):
            raise InputError(
                f"Member 1 predicts {described(members[0])}, but member {number} predicts "
                f"{described(member)}. Blend models of one target. If only the labels differ, "
                "convert each with the same class_names= first."
            )
    if any(isinstance(member, Program) and member.has_offset for member in members):
        raise InputError(
            "A member has an offset. Blend the models without it, then give offset= once: "
            "treeport.convert(treeport.blend(models), offset=name)."
        )
