"""The owner's work on stored files. Each job is a picklable function of one task, for `batch` to run."""
