"""Applies a policy file as it was measured: its settings, its wording, and only its model."""

from typing import Any

from acts_ray.formats.messages import History, read_chat
from acts_ray.job.models import Model
from acts_ray.runs.policy.file import Policy, Wording
from acts_ray.support.errors import InputError, at
from acts_ray.support.hashing import digest
from acts_ray.support.progress import note
from acts_ray.tasks.labels import asking_for


def settings_of(policy: Policy) -> dict[str, Any]:
    """Give the arguments of `generate` that it stands for."""
    if policy.wording is None:
        raise InputError(
            "its run did not record its prompts; run the job again, which decodes nothing, and recommend anew", "policy"
        )
    prompt = policy.prompt or {}
    return {
        "method": policy.method,
        "budget": policy.budget,
        "sampling": policy.sampling,
        "system": prompt.get("system"),
        "template": prompt.get("template"),
        "grader": policy.grader,
        "labels": policy.wording.labels,
    }


def worded(question: str, wording: Wording, seed: int = 0) -> str:
    """The evidence is of the mean over the orderings, so each question draws one."""
    orderings = [wording.before, *wording.reordered]
    before = orderings[int(digest("ordering", question, seed), 16) % len(orderings)]
    return before + (asking_for(question, wording.labels) if wording.labels else question) + wording.after


def chat_for(history: History, question: str, wording: Wording, seed: int = 0) -> tuple[History, str]:
    """A question that comes with no turns of its own gets those that all the run's had."""
    if not history and wording.history:
        with at("policy"):
            history, _ = read_chat([*wording.history, {"role": "user", "content": question}])
    return history, worded(question, wording, seed)


def check_is_measured(model: Model, policy: Policy) -> None:
    """The same weights under the same profile may run on another engine, though the evidence is not of that."""
    measured = policy.model
    if measured.entry is None:
        names = (model.name, model.spec.id.rstrip("/").rpartition("/")[2])
        if measured.name.lower() in (name.lower() for name in names):
            return
    elif model.identity == measured.identity:
        return
    elif not model.simulated and model.revision == measured.revision and _profile(model) == policy.profile:
        note(f"warning: the policy was measured on {measured.engine} in {measured.dtype}, unlike {model.name} here")
        return
    what = "another model" if model.revision != measured.revision else "this model with other settings"
    raise InputError(
        f"the policy was measured on {measured.name}, and {model.name} is {what}; tune it for this one", "models"
    )


def _profile(model: Model) -> dict[str, Any]:
    described = model.chat_format.profile.describe()
    return {key: list(value) if key == "control" else value for key, value in described.items() if key != "sampling"}
