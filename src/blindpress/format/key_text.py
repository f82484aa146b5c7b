"""Knowing a secret key by sight, so that one given in the wrong place is never printed or used as a name."""

import re

from blindpress.errors import WrongKeyError

_SECRET = re.compile(
    r"(SECRET.?KEY|LOCKED.?KEY|AGE-PLUGIN-[\w.+-]{1,40}).?(PQ.?)?1[A-Z0-9]{20}"
    r"|\b1[02-9AC-HJ-NP-Z]{58}\b"  # what a double click selects of an age key
    r"|PRIVATE KEY( BLOCK)?-----|-----BEGIN AGE",
    re.IGNORECASE,
)


def shows_secret(argument: str) -> bool:
    return bool(_SECRET.search(argument))


def refuse_secret(argument: str) -> None:
    if shows_secret(argument):
        raise WrongKeyError(
            "a secret key was given where a name or a public key belongs", "keep it in a file, and give -k its name"
        )
