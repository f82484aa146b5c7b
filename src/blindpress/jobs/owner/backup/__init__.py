"""`encrypt` into a folder: hash the sources, match them with the catalogue, upload what is new, and record it all."""
