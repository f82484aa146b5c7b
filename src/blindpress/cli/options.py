"""Arguments that several commands take."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

Inputs = Annotated[str, Parameter(name="IN", help="Files, folders or URLs.")]
Output = Annotated[str, Parameter(name=["--output", "-o"], help="A file, for one input file; otherwise a folder.")]
KeyFile = Annotated[Path, Parameter(name=["--key", "-k"], help="The file that holds the secret key.")]
Force = Annotated[bool, Parameter(name="--force", help="Replace outputs that exist.")]
DryRun = Annotated[bool, Parameter(name="--dry-run", help="Say what would be done, and change nothing.")]
Json = Annotated[bool, Parameter(name="--json", help="Print a JSON list, with one object for each file.")]
Threads = Annotated[
    int | None,
    Parameter(
        name="--threads", help="How many threads to use; by default, one a core.", validator=validators.Number(gte=1)
    ),
]
Exclude = Annotated[
    Sequence[str],
    Parameter(
        name="--exclude",
        help="Leave out files and folders whose name, or path below IN, matches this glob. May be repeated.",
        show_default=False,
    ),
]
Scheduler = Annotated[
    str | None,
    Parameter(
        name="--scheduler", help="Do the work on the Dask cluster at this address, which must see the same files."
    ),
]
