"""The provider's --model."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from blindpress.errors import ModelError

SharedModel = Annotated[
    Path | None,
    Parameter(
        name="--model",
        help="What blindpress share wrote, for scrambled files that embed no model.",
        validator=validators.Path(exists=True, dir_okay=False),
    ),
]


def read_shared_model(path: Path | None) -> bytes | None:
    """Checked before any work, so that a key or the owner's model, given by mistake, is sent nowhere."""
    if path is None:
        return None
    from blindpress.codec.model import Model  # Dropping layers loads no NumPy.

    try:
        return Model.from_bytes(path.read_bytes()).to_bytes()
    except ModelError:
        raise ModelError(f"{path} is not a provider's model", "give the file that blindpress share wrote") from None
    except OSError as error:
        raise ModelError(f"can't read {path}: {error.strerror}", "check its permissions") from None
