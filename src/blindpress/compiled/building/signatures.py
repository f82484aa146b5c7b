"""The declared list: a line for each kernel and signature that the default scheme calls from Python."""

import ast
from pathlib import Path
from typing import Any, NamedTuple

from numba import types

from blindpress.compiled import calls

PATH = Path(__file__).with_name("signatures.txt")


class Declaration(NamedTuple):
    kernel: str
    signature: str


def declared() -> list[Declaration]:
    lines = [line for line in PATH.read_text().splitlines() if not line.startswith("#")]
    return [Declaration(*line.split(" ", 1)) for line in lines]


def argument_types(signature: str) -> tuple[Any, ...]:
    """Numba's, from what `calls.describe` wrote."""
    return tuple(_type_of(ast.parse(signature, mode="eval").body))


def _type_of(node: ast.expr) -> Any:
    match node:
        case ast.Name(id=name):
            return getattr(types, name)
        case ast.Subscript(value=dtype, slice=axes):
            text = ast.unparse(axes)
            return types.Array(_type_of(dtype), text.count(",") + 1, "C" if "::1" in text else "A")
        case ast.Tuple(elts=items):
            return types.BaseTuple.from_types([_type_of(item) for item in items])
        case ast.Call(func=name, args=items):
            return types.BaseTuple.from_types([_type_of(item) for item in items], calls.named(ast.unparse(name)))
    raise ValueError(f"{ast.unparse(node)} is not a type")
