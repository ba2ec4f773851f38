"""Benchmarks, generated tasks and the user's own, all as `Task`s."""

from acts_ray.tasks.registry import catalogue, load_tasks
from acts_ray.tasks.task import Instance, Task, TaskInfo

__all__ = ["Instance", "Task", "TaskInfo", "catalogue", "load_tasks"]
