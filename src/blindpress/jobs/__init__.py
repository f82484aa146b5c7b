"""Many files: planning a run, running it on threads or a cluster, and each command's work on one file."""

from blindpress.jobs.planning import Outcome, Plan, Task, plan
from blindpress.jobs.running import run

__all__ = ["Outcome", "Plan", "Task", "plan", "run"]
