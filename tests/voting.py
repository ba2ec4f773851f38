"""What tests of voting methods need besides an engine: a rubric, and a grader that answers at once."""

from concurrent.futures import Future

from acts_ray.grading import Rubric
from acts_ray.grading.sorting import sorting
from acts_ray.grading.verdicts import Examiner

RUBRIC = Rubric(grader="number").to_json()


class InlineSorter:
    """The real grader, in this process, so that thousands of examples start no other."""

    _examiner = Examiner()

    def submit(self, rubric, replies):
        (groups := Future()).set_result(self._examiner.grade(sorting(rubric, replies)).groups)
        return groups
