"""`rekey`: sealing one file again; a folder with no catalogue; an archive in place; an archive into a new folder."""
