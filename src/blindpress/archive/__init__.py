"""A folder of encrypted files and its sealed catalogue: names, history and selection. See docs/format/archive.md.

To read one, start from `reading.Archive`. Nothing is imported here, since a provider, with no key code, uses `names`.
"""
