"""Size and speed beside the peers. `make bench` runs them all, and rewrites the tables in docs/."""
