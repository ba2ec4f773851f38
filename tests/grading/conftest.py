import pytest

from acts_ray.grading import Rubric, Submission
from acts_ray.grading.verdicts import Examiner


@pytest.fixture(scope="session")
def grade():
    """Grades one response in this process, and fails the test if the grader itself does."""
    marker = Examiner()

    def grade(grader, response, gold, **settings):
        rubric = Rubric(grader=grader, accepted=(gold,) if isinstance(gold, str) else tuple(gold), **settings)
        verdict = marker.grade(Submission(rubric=rubric.to_json(), texts=[response]))
        assert verdict.error is None
        return verdict

    return grade
