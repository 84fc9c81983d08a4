"""Reading model documents that may be damaged."""

from treeport.errors import InvalidModelError


def damaged(fault: str) -> InvalidModelError:
    return InvalidModelError(
        f"The model is not valid: {fault}. Save it again from the library that trained it."
    )
