"""Sorts replies by their answers while a policy runs, with no gold answer, and without holding up its engine."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from acts_ray.grading.process import GradingProcess
from acts_ray.grading.records import Submission
from acts_ray.support.errors import ActsError

Groups = Sequence[int | None]  # for each reply, the index of the first with the same answer; None if it has no answer


class Text(NamedTuple):
    text: str
    cut_off: bool = False


def sorting(rubric: str, replies: Sequence[Text]) -> Submission:
    """Give the submission that asks which of the replies have the same answer."""
    texts, cut_off = zip(*replies, strict=True)
    return Submission(rubric=rubric, texts=texts, logprobs=[0.0] * len(texts), cut_off=cut_off, is_sorting=True)


class Sorter:
    """Its thread and its process start with the first question. `import_path` is the folder of a user's grader."""

    def __init__(self, import_path: str | None = None) -> None:
        self._process, self._thread = GradingProcess(import_path), ThreadPoolExecutor(1, "sort")
        self._asked: deque[tuple[Submission, Future[Groups]]] = deque()

    def submit(self, rubric: str, replies: Sequence[Text]) -> Future[Groups]:
        self._asked.append((sorting(rubric, replies), groups := Future[Groups]()))
        self._thread.submit(self._answer_all)
        return groups

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._process.close()

    def _answer_all(self) -> None:
        """Questions go together, since each exchange has to wait for the decoding thread to let go of Python."""
        asked = [self._asked.popleft() for _ in range(len(self._asked))]
        for (_, groups), verdict in zip(asked, self._process.grade(each for each, _ in asked), strict=True):
            if verdict.error:
                groups.set_exception(ActsError(f"cannot compare the answers: {verdict.error}"))
            else:
                groups.set_result(verdict.groups)
