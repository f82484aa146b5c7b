"""Each of the owner's commands, as its work on one stored file: a picklable function of a task."""
