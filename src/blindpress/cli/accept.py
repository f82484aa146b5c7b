"""blindpress accept"""

from blindpress.cli import keyring, messages
from blindpress.cli.options import KeyFile
from blindpress.cli.selecting import ALL, Choice, Store, archives_at
from blindpress.jobs.owner.accepting import accept


def run(store: Store, /, *, key: KeyFile, force: bool = False, choice: Choice = ALL) -> None:
    """Give your word for files that came by a public key, a store that was put back, or a catalogue to rebuild.

    Run verify first, which says what there is. With a selection, only those files are accepted.

    Parameters
    ----------
    force
        Also give up the files that are missing or replaced, and take those that were sealed again as they are.
    """
    selection, said = choice.selection(), False
    for archive in archives_at(store, keyring.load_key(key), any_key=True):
        for what in accept(archive, selection, force=force):
            messages.say(f"accepted {what}")
            said = True
    selection.report_unmatched()
    if not said:
        messages.say("there was nothing to accept" + "; a file that is missing or replaced needs --force" * (not force))
