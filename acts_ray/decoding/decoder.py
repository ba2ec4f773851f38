"""Runs the methods of the admitted trees until all wait, and has the engine decode what they wait for."""

import traceback
from collections import deque
from contextlib import suppress
from functools import cache, partial
from itertools import count
from queue import Empty, SimpleQueue
from time import monotonic_ns, perf_counter

from acts_ray.decoding.branch import Read
from acts_ray.decoding.call import Call
from acts_ray.decoding.main_routine import main_routine
from acts_ray.decoding.policy_run import Dropped, PolicyRun, Routine, Sorting
from acts_ray.decoding.requests import Requests
from acts_ray.decoding.tree import Tree
from acts_ray.decoding.tree_job import TreeJob, TreeRun
from acts_ray.engines.base import Engine, Halted
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.grading.sorting import Sorter, Text
from acts_ray.support.errors import ActsError, InputError, describe

IDLE = -1

# For a watchdog: the tag of the call that is running, or IDLE, and the time at which it was resumed.
Activity = list[int] | memoryview


class Decoder:
    def __init__(
        self, engine: Engine, chat_format: ChatFormat, context: int, activity: Activity, sorter: Sorter
    ) -> None:
        self.requests = Requests(engine, chat_format)
        self._format, self._context, self._activity = chat_format, context, activity
        self._offered, self._sorter = engine.capabilities, sorter
        self._running: dict[Tree, TreeRun] = {}
        self._ready: deque[Routine] = deque()
        self._waiting: dict[Read, Routine] = {}
        self._sorting: dict[int, Routine] = {}  # they wait for the grader
        self._sorted: SimpleQueue[int] = SimpleQueue()  # its thread puts their keys here
        self._dropped: frozenset[str] = frozenset()
        self._finished: list[TreeRun] = []
        self._numbers, self._keys = count(), count()

    def start(self, job: TreeJob) -> TreeRun:
        tree = Tree(
            job.key, job.prompt, self._format.framed(job.framing), job.stored, self._offered, confidence=job.confidence
        )
        self._running[tree] = owner = TreeRun(job=job, tree=tree, number=next(self._numbers), unfinished=len(job.calls))
        sort = cache(partial(self._sort, job.rubric))  # methods that read the same traces ask the same
        for call in job.calls:
            run = PolicyRun(
                call=call,
                tree=tree,
                context=self._context,
                stop=job.stop,
                schedule=self._ready.append,
                interrupt=self._interrupt,
                sort=sort,
            )
            owner.policies.append(run)
            if call.key in self._dropped:
                self._fail(run, Dropped())
            else:
                run.spawn(main_routine(run))
        self._settle()
        return owner

    def step(self, timeout: float) -> list[TreeRun]:
        """Take one step of the engine, and return the trees that have finished since the last."""
        if self._sorting:
            self._take_sorted(0 if self.requests else timeout)
        if self.requests:
            arrivals = self.requests.step(timeout)
            self._ready.extend(map(self._waiting.pop, arrivals.served))
            for read, error in arrivals.failed:
                # The method is not told, since one that went on without those tokens would be another policy.
                self._fail(self._waiting.pop(read).run, ActsError(f"the engine failed a request: {error}"))
            self._settle()
        finished, self._finished = self._finished, []
        return finished

    def cancel(self, owner: TreeRun) -> None:
        self._remove(owner)
        self._settle()

    def drop(self, keys: frozenset[str]) -> None:
        self._dropped = keys
        for read, routine in [each for each in self._waiting.items() if each[1].run.call.key in keys]:
            del self._waiting[read]
            self.requests.withdraw(read, self._running[routine.run.tree])
        for run in [run for owner in self._running.values() for run in owner.policies]:
            if run.routines and run.call.key in keys:
                self._fail(run, Dropped())
        self._settle()

    def _sort(self, rubric: str | None, replies: tuple[Text, ...]) -> Sorting:
        if rubric is None:
            raise InputError("it compares answers, so it needs a `grader`")
        return Sorting(self._sorter.submit(rubric, replies))

    def _take_sorted(self, timeout: float) -> None:
        with suppress(Empty):
            answered = [self._sorted.get(timeout=timeout), *(self._sorted.get() for _ in range(self._sorted.qsize()))]
            self._ready.extend(self._sorting.pop(key) for key in answered if key in self._sorting)
        self._settle()

    def _interrupt(self, read: Read) -> None:
        read.is_interrupted = True
        if routine := self._waiting.pop(read, None):  # if not, it is ready already
            self.requests.withdraw(read, self._running[routine.run.tree])
            self._ready.append(routine)

    def _settle(self) -> None:
        while self._ready:
            self._resume(self._ready.popleft())
        self.requests.update()

    def _resume(self, routine: Routine) -> None:
        run = routine.run
        if run.error:
            routine.coroutine.close()
            return
        run.clock = routine.clock
        self._activity[1] = monotonic_ns()
        self._activity[0] = run.call.tag
        try:
            awaited = routine.coroutine.send(None)
            if isinstance(awaited, Read):
                self._waiting[awaited] = routine
                self.requests.want(awaited, self._running[run.tree])
            elif isinstance(awaited, Routine):
                awaited.joined_by.append(routine)
            elif isinstance(awaited, Sorting):
                self._sorting[key := next(self._keys)] = routine
                awaited.groups.add_done_callback(lambda _: self._sorted.put(key))
            else:
                raise ActsError(f"a method can await only its {'traces' if run.call.voting else 'cursor'}")
        except StopIteration as end:
            routine.done, routine.result = True, end.value
            self._ready.extend(routine.joined_by)
            run.usage.steps = max(run.usage.steps, run.clock)
            run.routines -= 1
            if not run.routines:
                self._end(run)
        except Halted:  # a tokenizer's server is gone, which is not the method's fault
            raise
        except (Exception, SystemExit) as error:
            self._fail(run, explained(error, run.call))
        finally:
            self._activity[0] = IDLE
        routine.clock = run.clock

    def _fail(self, run: PolicyRun, error: ActsError) -> None:
        if not run.error:  # several of its routines may fail in one step
            run.error, run.outcome = error, None
            self._end(run)

    def _end(self, run: PolicyRun) -> None:
        owner = self._running[run.tree]
        owner.unfinished -= 1
        if not owner.unfinished:
            owner.seconds = perf_counter() - owner.started
            self._remove(owner)
            self._finished.append(owner)

    def _remove(self, owner: TreeRun) -> None:
        del self._running[owner.tree]
        for read in self.requests.drop(owner):  # of a cancelled tree, or the forks of a method that failed
            del self._waiting[read]
        self._sorting = {key: each for key, each in self._sorting.items() if each.run.tree is not owner.tree}


def explained(error: BaseException, call: Call) -> ActsError:
    """The error, with the line of the method's own file that it came through."""
    name, file = call.method.__name__, call.method.__code__.co_filename
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    cause = str(error) if isinstance(error, ActsError) else describe(error)
    kind = InputError if isinstance(error, InputError) else ActsError
    return kind(f"{name}, line {lines[-1]}: {cause}" if lines else f"{name}: {cause}")
