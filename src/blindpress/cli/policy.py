"""blindpress policy"""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from blindpress.cli import keyring, messages
from blindpress.cli.options import KeyFile
from blindpress.cli.selection import Store

PolicyFile = Annotated[str | None, Parameter(name="--set", allow_leading_hyphen=True)]


def run(store: Store, /, *, key: KeyFile, file: PolicyFile = None) -> None:
    """Print an archive's policy, or set it. It is kept in the archive, sealed, and encrypt and tidy follow it.

    Parameters
    ----------
    file
        A TOML file (- for standard input), with any of floor, recipients, exclude, budget, shrink-after, history and
        [[protect]].
    """
    archive = keyring.open_archive(store, key)
    if file:
        archive.set_policy(sys.stdin.read() if file == "-" else Path(file))
        messages.say("the policy is set: tidy --dry-run says what it will do")
        return
    text = archive.policy().text
    if text is None:
        messages.say(f"{archive.store} has no policy: --set gives it one")
    else:
        sys.stdout.write(text)
