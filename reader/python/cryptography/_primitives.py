from collections.abc import Buffer
from typing import Any

import blindpress_primitives
from pyodide.ffi import JsException, to_js


def call(name: str, *arguments: Buffer | int) -> Any:
    """A function of primitives.js, with bytes for its arrays. Whatever it refuses is a ValueError."""
    converted = [each if isinstance(each, int) else to_js(memoryview(each)) for each in arguments]
    try:
        result = getattr(blindpress_primitives, name)(*converted)
    except JsException as error:
        raise ValueError(error.message) from None
    return result if isinstance(result, bool) else result.to_bytes()
