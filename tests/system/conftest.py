import sys

collect_ignore = ["test_exchange.py" if sys.platform == "win32" else "test_windows.py"]  # .ci/run runs both.
