"""Many files: walking, stores, atomic writes and executors."""

from blindpress.batch.place import ChangedError, Place, Stat
from blindpress.batch.planning import Outcome, Plan, Task, plan
from blindpress.batch.running import run
from blindpress.batch.stores import locate

__all__ = ["ChangedError", "Outcome", "Place", "Plan", "Stat", "Task", "locate", "plan", "run"]
