"""Benchmarks, generated tasks and the user's own, all as `Task`s."""

from acts_ray.tasks.generated.generator import STATE_NAMES
from acts_ray.tasks.registry import catalogue, load_tasks
from acts_ray.tasks.task import Instance, Step, Task, TaskInfo

__all__ = ["STATE_NAMES", "Instance", "Step", "Task", "TaskInfo", "catalogue", "load_tasks"]
