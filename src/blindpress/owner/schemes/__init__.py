"""The table of schemes. Each is one module, imported when a file needs it."""

import pkgutil

from blindpress.owner.schemes.scheme import Scheme

_SCHEMES = {
    "sealed": "sealed",
    "unitary": "unitary:SCHEME",
    "projection": "projection:SCHEME",
    "dct-sign": "dct_sign:SCHEME",
}


def scheme_named(name: str) -> Scheme:
    return pkgutil.resolve_name(f"{__name__}.{_SCHEMES[name]}")
