"""The audit, the reproductions of the papers, and their reports."""
