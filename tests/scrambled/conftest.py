import functools

import pytest
from pictures import photograph

from blindpress.codec.stages.options import TrainingOptions
from blindpress.owner.schemes import scheme_named

KINDS = ("unitary", "projection", "dct-sign image", "dct-sign shared", "dct-sign each")


@pytest.fixture(scope="session")
def options():
    """Makes a small options, from a part of the photograph that no test codes."""
    return functools.partial(TrainingOptions, [photograph(96, 200, top=230, left=20)[None]], sizes=(96,))


@pytest.fixture(scope="session")
def trained(options):
    @functools.cache
    def train(kind):
        scheme, _, variant = kind.partition(" ")
        return scheme_named(scheme).learn(options(variant=variant or None))

    return train


@pytest.fixture(params=KINDS)
def model(request, trained):
    """One for each scheme and variant."""
    return trained(request.param)


@pytest.fixture(params=KINDS[:2])
def coder_model(request, trained):
    """One for each coder."""
    return trained(request.param)
