"""`encrypt` into an archive. Start at `decision`, which says what becomes of each file, and then `run`.

sources      what the inputs hold, and each one's journal
hashes       reading a source
evidence     which of the archive's contents it has
situations   how it stands to the journal and to the archive
decision     what to do about that
protection   the floor and the readers that a new file gets
upload       storing it
changes      recording it, in one of the `ledgers`
removals     ending what has gone
"""
