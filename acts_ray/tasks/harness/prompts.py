"""Has the library load a task's documents and word them, as its own command would with its default seeds."""

import json
import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from acts_analysis.io.files.limits import MAX_ROWS, too_many
from acts_ray.formats.messages import read_chat
from acts_ray.grading.harness import library, with_functions
from acts_ray.support.errors import InputError, describe
from acts_ray.tasks.readers.hub import Commits, Hub, explained, record_commit
from acts_ray.tasks.task import Instance

_SEED, _OTHER_SEED = 0, 1234  # for Python's generator; for NumPy's, and for the examples


@contextmanager
def running_library(name: str) -> Iterator[None]:
    """A task's code may print, may draw from the global generators, and may raise anything."""
    import numpy as np

    state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(_SEED)
    np.random.seed(_OTHER_SEED)
    try:
        with redirect_stdout(sys.stderr):
            yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"lm-eval cannot build {name}: {describe(error):.400}") from None
    finally:
        random.setstate(state)
        np.random.set_state(numpy_state)


def build(config: Mapping[str, Any], job_folder: Path, commits: Commits) -> Any:
    """Give the library's task, with its data. The commit of a data set on the Hub is added to `commits`."""
    library()
    import datasets
    from lm_eval.api.task import ConfigurableTask

    class Explained(ConfigurableTask):
        def download(self, *arguments: Any) -> None:
            if config.get("custom_dataset"):
                super().download(*arguments)
                return
            source = str(config["dataset_path"])
            with explained(source, local=source.count("/") != 1):
                super().download(*arguments)
            for key in ("test_split", "validation_split", "fewshot_split"):
                is_needed = key == "fewshot_split" or not config.get("test_split") or key == "test_split"
                if is_needed and config.get(key) and config[key] not in self.dataset:
                    raise InputError(f"its `{key}` is {config[key]!r}, and the data has only {', '.join(self.dataset)}")
            hub = Hub(source, revision=config["dataset_kwargs"].get("revision"))
            record_commit(self.dataset[config.get("test_split") or config["validation_split"]], hub, commits)

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    own = {key: value for key, value in config.items() if key not in ("tag", "group", "task_list")}
    task = Explained(config=with_functions(own, job_folder))
    task.set_fewshot_seed(_OTHER_SEED)
    return task


def instances_of(task: Any, *, templated: bool) -> list[Instance]:
    """Word every document, since the examples that each gets depend on those drawn before it."""
    if len(docs := task.task_docs) > MAX_ROWS:
        raise InputError(str(too_many(task.config.task)))
    instances = []
    for number, doc in enumerate(docs):
        prompt = task.fewshot_context(
            doc,
            num_fewshot=task.config.num_fewshot or 0,
            apply_chat_template=templated,
            fewshot_as_multiturn=templated,
            chat_template=lambda turns, **_: turns,
            gen_prefix=task.doc_to_prefix(doc),
        )
        history, question = read_chat(prompt) if templated else ((), prompt)
        gold, *others = _targets(task, doc) or [""]
        instances.append(
            Instance(
                str(number), question, gold, history=history, accepted=tuple(others), doc=json.dumps(doc, default=str)
            )
        )
    return instances


def _targets(task: Any, doc: Mapping[str, Any]) -> list[str]:
    target = task.doc_to_target(doc)
    if isinstance(target, int) and task.config.doc_to_choice is not None:
        target = task.doc_to_choice(doc)[target]
    return [str(each) for each in (target if isinstance(target, list) else [target])]
