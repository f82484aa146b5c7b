"""The worker's side of the reader: the viewer's own handlers, over files on a web host."""

from blindpress import parallel

parallel.thread_count = lambda threads: 1  # Pyodide can start none.
