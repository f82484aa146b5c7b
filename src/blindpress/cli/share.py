"""blindpress share"""

from typing import Annotated

from cyclopts import Parameter

from blindpress.batch import locate
from blindpress.cli import keyring, messages
from blindpress.cli.options import Force, KeyFile
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.jobs.owner.model_cache import read_model
from blindpress.owner.schemes.scrambled import provider_model


def run(model: str, /, *, key: KeyFile, output: Annotated[str, Parameter(alias="-o")], force: Force = False) -> None:
    """Write the provider's part of a scrambled model, so that files need not embed it.

    Parameters
    ----------
    model
        A model that blindpress train wrote for a scrambled scheme.
    output
        The file to give to the provider, for compress --model or serve --model.
    """
    shared, place = provider_model(read_model(locate(model), keyring.load_key(key))), locate(output)
    refuse_key_or_model(place)
    place.write(shared.to_bytes(), overwrite=force)
    messages.scrambled(shared.scheme)
