"""The real `datasets` library, on local folders and a local server that stand in for the Hub."""

import json
import socket
import time

import pytest

import acts_ray
from tasks.hub_server import HubServer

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


@pytest.fixture
def point_at(monkeypatch, offline_datasets):
    from huggingface_hub import HfFileSystem, constants

    def pointed(endpoint):
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(offline_datasets.config, "HF_ENDPOINT", endpoint)
        monkeypatch.setattr(offline_datasets.config, "USE_PARQUET_EXPORT", False)  # which is another host's
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(offline_datasets.config, "HF_HUB_OFFLINE", False)
        HfFileSystem.clear_instance_cache()

    return pointed


@pytest.fixture
def hub(point_at):
    with HubServer() as server:
        point_at(server.url)
        yield server


@pytest.fixture
def two_commits(hub, repository, tmp_path):
    """Gives a repository whose tag `v1` has the answer 4, and whose newest commit has 5."""

    def pushed(name, suffix="parquet"):
        commits = []
        for answer, tag in (4, "v1"), (5, "v2"):
            splits = {split: [{"question": f"{split}?", "answer": f"#### {answer}"}] for split in ("test", "train")}
            commits.append(hub.push(name, tmp_path / repository(tag, "main", splits, suffix), tag))
        return commits

    return pushed


OWN = {"name": "sums", "hub": "lab/sums", "grader": "number", "pool_split": "train"}


@pytest.mark.parametrize(("entry", "suffix"), [({"name": "gsm8k"}, "parquet"), (OWN, "parquet"), (OWN, "jsonl")])
def test_a_task_reads_its_revision_and_records_the_commit(load, refusal, two_commits, entry, suffix):
    old, new = two_commits(name := entry.get("hub", "openai/gsm8k"), suffix)
    for asked, gold, commit in ({}, "5", new), ({"revision": "v1"}, "4", old), ({"revision": old}, "4", old):
        task = load(**entry, **asked)
        assert ([task.instances[0].gold, task.pool()[0].gold], task.commits) == ([gold, gold], {name: commit})
    assert "check the `revision`" in str(refusal(**entry, revision="v3"))


def test_an_earlier_download_never_stands_in_for_another_revision(load, refusal, two_commits, offline_datasets):
    old, new = two_commits("openai/gsm8k")
    load(name="gsm8k", revision="v2")
    offline_datasets.config.HF_HUB_OFFLINE = True
    assert load(name="gsm8k").commits == load(name="gsm8k", revision="v2").commits == {"openai/gsm8k": new}
    for revision in old, "v1":
        assert f"what could be had is {new}" in str(refusal(name="gsm8k", revision=revision))


def test_the_manifest_has_the_commit(two_commits, tmp_path):
    old, _ = two_commits("openai/gsm8k")
    job = {"models": "sim", "tasks": {"name": "gsm8k", "revision": "v1"}}
    acts_ray.run(job, out=tmp_path / "run", local=True)
    assert json.loads((tmp_path / "run/manifest.json").read_text())["tasks"][0]["commits"] == {"openai/gsm8k": old}
    assert f"openai/gsm8k@{old}" in (tmp_path / "run/report/index.html").read_text()


def test_local_data_does_not_pass_for_a_revision(load, refusal, write, tmp_path):
    path = write("data/gsm8k/test.jsonl", GSM8K["test"])
    assert "names a local one" in str(refusal(name="gsm8k", path=path, revision="v1"))
    assert (
        "nothing shows that it is revision v1" in load(name="gsm8k", data_dir=tmp_path / "data", revision="v1").gaps[-1]
    )


def test_mmlu_pro_has_demonstrations_of_each_category(load_all, repository, as_hub):
    def row(number, category, working=""):
        asked = {"question": f"{category} {number} {bool(working)}?", "options": ["x", "y", "N/A"], "answer": "B"}
        return {"question_id": number, **asked, "answer_index": 1, "cot_content": working, "category": category}

    working = "A: Let's think step by step. It is y. The answer is (B)."
    splits = {"test": [row(0, "law"), row(1, "computer science")]}
    splits["validation"] = [row(0, "computer science", working), row(1, "law", working)]
    repository("TIGER-Lab/MMLU-Pro", "default", splits)
    (whole,), (law, computing) = (
        load_all(name="mmlu_pro"),
        load_all(name="mmlu_pro", category=["law", "Computer Science"]),
    )
    assert [(one.id, one.gold, list(one.options)) for one in whole.instances] == [(n, "B", ["A", "B"]) for n in "01"]
    assert (law.name, computing.name, law.suite) == ("mmlu_pro/law", "mmlu_pro/computer_science", "mmlu_pro")
    assert [(demo.question[:5], demo.solution) for demo in law.pool()] == [("law 1", "It is y.")]
    assert len(whole.pool()) == 2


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
def test_a_hub_that_is_down_is_named(refusal, monkeypatch, point_at, name):
    monkeypatch.setattr(time, "sleep", lambda _: None)  # the Hub's client backs off for about 20 seconds
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        point_at(f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        assert "check the id, the network" in str(refusal(name=name))


def test_a_gated_data_set_says_what_to_do(refusal, monkeypatch, offline_datasets):
    def gated(path, *args, **kwargs):
        raise offline_datasets.exceptions.DatasetNotFoundError(f"Dataset '{path}' is a gated dataset on the Hub.")

    monkeypatch.setattr(offline_datasets, "load_dataset", gated)
    assert "accept its terms at https://huggingface.co/datasets/Idavidrein/gpqa" in str(refusal(name="gpqa"))


def test_a_loading_script_is_never_run(load, refusal, write, as_hub, monkeypatch, offline_datasets, tmp_path):
    write("jeggers/logiqa2_formatted/README.md", "")
    write("jeggers/logiqa2_formatted/logiqa2_formatted.py", "open('ran', 'w')")
    assert "scripts are no longer supported" in str(refusal(name="logiqa2", path="jeggers/logiqa2_formatted"))

    write("branch/default/test/0000.parquet", [{"text": "T", "question": "Q", "options": ["a", "b"], "answer": 1}])
    real = offline_datasets.load_dataset

    def with_branch(path, *args, revision=None, **kwargs):
        return real("branch" if revision == "refs/convert/parquet" else path, *args, **kwargs)

    monkeypatch.setattr(offline_datasets, "load_dataset", with_branch)
    assert load(name="logiqa2").instances[0].gold == "B"
    assert not (tmp_path / "ran").exists()
