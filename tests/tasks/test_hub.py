"""The real `datasets` library, on local folders that stand in for Hub repositories."""

import socket
import time

import pytest

pytestmark = pytest.mark.usefixtures("offline_datasets")

GSM8K = {
    "test": [{"question": "Two and two?", "answer": "Add.\n#### 4"}],
    "train": [{"question": "Two and three?", "answer": "Add.\n#### 5"}],
}


@pytest.fixture
def repository(write):
    def written(folder, config, splits, suffix="parquet"):
        files = "".join(f"  - split: {split}\n    path: {config}/{split}-*\n" for split in splits)
        write(f"{folder}/README.md", f"---\nconfigs:\n- config_name: {config}\n  data_files:\n{files}---\n")
        for split, rows in splits.items():
            write(f"{folder}/{config}/{split}-00000-of-00001.{suffix}", rows)
        return folder

    return written


@pytest.fixture
def as_hub(monkeypatch, tmp_path):
    """`datasets` takes an id for a folder of that name, if the working directory has one."""
    monkeypatch.chdir(tmp_path)


def test_a_benchmark_is_the_same_from_the_hub_a_copy_and_a_file(load, write, repository, as_hub):
    copy = repository("openai/gsm8k", "main", GSM8K)
    tasks = [load(name="gsm8k"), load(name="gsm8k", path=copy), load(name="gsm8k", path=write("a.json", GSM8K["test"]))]
    for task in tasks:
        assert [one.gold for one in task.instances] == ["4"] and [one.gold for one in task.pool()] == ["5"]
        assert task.instances == tasks[0].instances and task.revision == tasks[0].revision


def test_bbh_takes_its_demonstrations_from_a_second_repository(load, repository, as_hub):
    repository("SaylorTwift/bbh", "navigate", {"test": [{"input": "Home?", "target": "No"}]})
    prompt = "Walk.\n\nQ: Back?\nA: Let's think step by step. We are. So the answer is Yes."
    rows = [{"dataset_name": "snarks", "chain_of_thought_prompt": "-"}]
    rows += [{"dataset_name": "navigate", "chain_of_thought_prompt": prompt}]
    repository("Joschka/big_bench_hard", "few_shot_prompts", {"few_shot_prompts": rows})
    (demo,) = load(name="bbh", subtask="navigate").pool()
    assert (demo.question, demo.solution, demo.gold) == ("Back?\nAnswer with one of: Yes, No", "We are.", "Yes")


def test_proofwriter_is_filtered_to_depth_five(load, repository, as_hub):
    row = {"id": "A-OWA-D5-1", "theory": "Al is red.", "question": "Al is big.", "answer": "Unknown", "QDep": 0}
    repository("tasksource/proofwriter", "default", {"test": [row | {"config": f"depth-{n}"} for n in (3, 5)]})
    assert [one.meta for one in load(name="proofwriter").instances] == [{"theory_depth": 5, "depth": 0}]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_users_data_set_keeps_its_values(load, refusal, repository, as_hub, suffix):
    def rows(question, answer):
        return f"q,answer\n{question},{answer}\n" if suffix == "csv" else [{"q": question, "answer": answer}]

    repository("lab/sums", "easy", {"dev": rows("NA", "025"), "train": rows("b", "1.10")}, suffix)
    entry = {"name": "sums", "hub": "lab/sums", "config": "easy", "input": "q", "grader": "number"}
    task = load(**entry, split="dev", pool_split="train")
    assert (task.name, task.split) == ("sums(config=easy, split=dev)", "test")
    assert [(one.question, one.gold) for one in [*task.instances, *task.pool()]] == [("NA", "025"), ("b", "1.10")]
    assert "unknown split 'test'; choose from dev, train" in str(refusal(**entry))
    assert "id, config and split" in str(refusal(**entry | {"config": "hard"}))


@pytest.mark.parametrize("name", ["gsm8k", "alpacaeval"])
def test_an_unreachable_data_set_says_what_to_do(refusal, name):
    assert "check the id, the network" in str(error := refusal(name=name)) and "--data-dir" in str(error)


@pytest.mark.parametrize("name", ["gsm8k", "alpacaeval"])
def test_a_hub_that_is_down_is_named(refusal, monkeypatch, offline_datasets, name):
    from huggingface_hub import constants

    monkeypatch.setattr(time, "sleep", lambda _: None)  # the Hub's client backs off for about 20 seconds
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/{revision}/{filename}")
        monkeypatch.setattr(offline_datasets.config, "HF_ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(offline_datasets.config, "HF_HUB_OFFLINE", False)
        assert "check the id, the network" in str(refusal(name=name))


def test_a_gated_data_set_says_what_to_do(refusal, monkeypatch, offline_datasets):
    def gated(path, *args, **kwargs):
        raise offline_datasets.exceptions.DatasetNotFoundError(f"Dataset '{path}' is a gated dataset on the Hub.")

    monkeypatch.setattr(offline_datasets, "load_dataset", gated)
    assert "accept its terms at https://huggingface.co/datasets/Idavidrein/gpqa" in str(refusal(name="gpqa"))


def test_a_loading_script_is_never_run(load, refusal, write, as_hub, monkeypatch, offline_datasets, tmp_path):
    write("baber/logiqa2/README.md", "")
    write("baber/logiqa2/logiqa2.py", "open('ran', 'w')")
    assert "scripts are no longer supported" in str(refusal(name="logiqa2", path="baber/logiqa2"))

    write("branch/logiqa2/test/0000.parquet", [{"text": "T", "question": "Q", "options": ["a", "b"], "answer": 1}])
    real = offline_datasets.load_dataset

    def with_branch(path, *args, revision=None, **kwargs):
        return real("branch" if revision == "refs/convert/parquet" else path, *args, **kwargs)

    monkeypatch.setattr(offline_datasets, "load_dataset", with_branch)
    assert load(name="logiqa2").instances[0].gold == "B"
    assert not (tmp_path / "ran").exists()
