"""The provider's --model."""

from typing import Annotated

from cyclopts import Parameter

from blindpress.batch import locate
from blindpress.errors import ModelError

SharedModel = Annotated[
    str | None, Parameter(name="--model", help="What blindpress share wrote, for scrambled files that embed no model.")
]


def read_shared_model(address: str | None) -> bytes | None:
    """Checked before any work, so that a key or the owner's model, given by mistake, is sent nowhere."""
    if address is None:
        return None
    from blindpress.codec.models.model import Model  # Dropping layers loads no NumPy.

    try:
        return Model.from_bytes(locate(address).read()).to_bytes()
    except ModelError:
        raise ModelError(f"{address} is not a provider's model", "give the file that blindpress share wrote") from None
