"""What an archive is made of: its catalogue, listing and policy, and what a machine remembers of it.

docs/format/archive.md has the format. What can be done to an archive is in `jobs.owner`, behind `blindpress.Archive`.
Nothing is imported here, since a provider, which loads no key code, uses `names` and `clutter`.
"""
