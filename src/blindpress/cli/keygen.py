"""blindpress keygen"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from blindpress.cli import keyring, messages
from blindpress.crypto.keys import Key


def run(
    *, output: Annotated[Path, Parameter(alias="-o")], passphrase: bool = False, post_quantum: bool = False
) -> None:
    """Make a secret key, and print its public key.

    Parameters
    ----------
    output
        The key file. It is never overwritten.
    passphrase
        Protect the file with a passphrase, asked for or taken from BLINDPRESS_PASSPHRASE.
    post_quantum
        Make a key that is designed to withstand a quantum computer. Its public key has 1,959 characters.
    """
    key = Key.generate(post_quantum=post_quantum)
    key.save(output, keyring.passphrase("New passphrase", confirm=True) if passphrase else None)
    print(key.recipient)
    messages.notice(f"keep a copy of {output} somewhere safe: nothing can be decrypted without it")
