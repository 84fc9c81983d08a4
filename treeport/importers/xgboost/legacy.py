"""XGBoost's old binary format, which is recognised only so that it can be refused by name."""

import re

from treeport.errors import UnsupportedError

# A block of settings, then the objective's name after its 64-bit length.
_HEADER = re.compile(
    rb"binf|(CONFIG-offset:.{8})?.{136}[\x04-\x20]\0{7}(reg|binary|multi|count|rank|survival):",
    re.DOTALL,
)


def is_legacy_binary(content: bytes) -> bool:
    return _HEADER.match(content) is not None


def refusal() -> UnsupportedError:
    return UnsupportedError(
        "This is XGBoost's legacy binary format, which XGBoost itself no longer reads. With "
        'XGBoost 2.1 installed, run xgboost.Booster(model_file=path).save_model("model.json"), '
        "and use that file."
    )
