"""blindpress accept"""

from blindpress.cli import keyring, messages
from blindpress.cli.options import KeyFile
from blindpress.cli.selection import ALL, Choice, Store
from blindpress.jobs.reports import Progress


def run(store: Store, /, *, key: KeyFile, force: bool = False, choice: Choice = ALL) -> int:
    """Give your word for what verify would go on reporting.

    That is a file that came by a public key, a picture that is below the floor, a lost record, a record from a wrong
    clock, or a catalogue to rebuild. Run verify first. With a selection, only those files are accepted.

    Parameters
    ----------
    force
        Also read every file: give up those that are missing or damaged, and take those sealed again as they are.
    """
    report = keyring.open_archive(store, key).accept(force=force, progress=_tell, **choice.keywords())
    if not len(report):
        hint = "" if force else "; a file that is missing or damaged needs encrypt, or --force"
        messages.say(f"there was nothing to accept{hint}")
    return 0 if report.ok else 1


def _tell(progress: Progress[None]) -> None:
    outcome = progress.outcome
    if outcome.error:
        messages.error(outcome.error, outcome.path)
    for what in outcome.notices:
        messages.say(f"accepted {what}")
