"""`rekey`: one file, a folder with no catalogue, an archive in place, and an archive into a new folder."""
