"""blindpress rm"""

from blindpress.cli import keyring, messages
from blindpress.cli.options import DryRun, KeyFile
from blindpress.cli.report import print_lines
from blindpress.cli.selection import ALL, Choice, Store
from blindpress.jobs.wording import count


def run(store: Store, /, *, key: KeyFile, dry_run: DryRun = False, choice: Choice = ALL) -> int:
    """Take the selected paths out of the listing, whichever machine they came from. Only prune deletes their files."""
    report = keyring.open_archive(store, key).remove(dry_run=dry_run, **choice.keywords())
    paths = [outcome.path for outcome in report]
    if dry_run:
        print_lines(paths)
        messages.say(f"{count(len(paths), 'path')} would leave the listing")
        return 0
    for path in paths:
        messages.notice("left the listing", path)
    messages.say(f"{count(len(paths), 'path')} left the listing; the history keeps all until you prune")
    return 0
