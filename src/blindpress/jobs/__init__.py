"""Many files: planning a run, running it on threads or a cluster, and each command's work on one file."""

from blindpress.jobs.plans import plan
from blindpress.jobs.runner import run
from blindpress.jobs.tasks import Outcome, Plan, Status, Task

__all__ = ["Outcome", "Plan", "Status", "Task", "plan", "run"]
