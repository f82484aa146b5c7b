import sys

collect_ignore = [] if sys.platform == "win32" else ["test_windows.py"]  # .ci/run runs it under Wine.
