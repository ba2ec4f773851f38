"""Models in an object store, against a real S3 server."""

import json
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from acts_analysis import load_samples
from acts_analysis.io.locations import ObjectPath, locate
from acts_ray.engines import download
from acts_ray.engines.download import downloaded, is_cached
from acts_ray.heads.model.loader import load_batcher
from acts_ray.results.folder import RunFolder
from acts_ray.runs.doctor import examine_machine
from acts_ray.runs.plan import make_plan
from acts_ray.runs.run import run_plan
from acts_ray.support.errors import ActsError, InputError
from real_model import SMALL
from running import acts, job_file, run_locally, samples
from trainer import job_of, save_checkpoint

WEIGHTS = "model.safetensors"
RANGE = 100_000
KILLED = f"""
import os, signal, sys
from acts_ray.engines import download
from acts_ray.engines.spec import Origin, StoredFile

download.RANGE_BYTES, strides = {RANGE}, []

def die_at_the_third(_):
    strides.append(None)
    if len(strides) == 3:
        os.kill(os.getpid(), signal.SIGKILL)

os.fsync = die_at_the_third
with download.downloaded(eval(sys.argv[1]), weights=True):
    pass
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ACTS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(download, "RANGE_BYTES", RANGE)
    return tmp_path / "cache"


@pytest.fixture
def upload(s3, store, tmp_path):
    """Saves a checkpoint here and in the store, and gives its URI."""

    def save(name, step, **options):
        for file in save_checkpoint(tmp_path / name, step, **{"shard": "1GB"} | options).iterdir():
            with store.direct.open_output_stream(f"{s3.removeprefix('s3://')}/{name}/{file.name}") as stream:
                stream.write(file.read_bytes())
        return f"{s3}/{name}"

    return save


@pytest.fixture
def fetched(monkeypatch):
    """The bytes that were read from the store in ranges, by file name. `during` is called after each range."""
    counts, open_ranges = Counter(), ObjectPath.open_ranges
    counts.during, reads = lambda name: None, []

    class Counted:
        def __init__(self, path):
            self.name, self.file = path.name, open_ranges(path)
            self.metadata = self.file.metadata

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self.file.close()
            while reads:
                counts.update(reads.pop())

        def read_at(self, size, offset):
            content = self.file.read_at(size, offset)
            reads.append({self.name: len(content)})
            counts.during(self.name)
            return content

    monkeypatch.setattr(ObjectPath, "open_ranges", lambda path: Counted(path))
    return counts


def model_of(uri, **entry):
    return make_plan(job_of(uri, **entry)).models[0]


def weights_of(origin):
    with downloaded(origin, weights=True) as folder:
        return (folder / WEIGHTS).read_bytes()


def test_a_pattern_in_the_store_replies_as_the_same_folders_do_here(upload, s3, tmp_path, fetched):
    upload("step-10", 10, tokenizer=True)
    upload("step-2", 2, tokenizer=True, shard="2MB")
    (locate(s3) / "step-2.log").write_bytes(b"loss")
    greedy, replies = {"sampling": {"temperature": 0}}, []
    plan = make_plan(job_of(f"{s3}/step-*", tokenizer=None) | greedy)
    assert [(model.name, model.spec.id) for model in plan.models] == [(f"step-{n}", f"{s3}/step-{n}") for n in (2, 10)]
    assert "config.json" in fetched and not any(name.endswith(".safetensors") for name in fetched)
    for out, place in {"stored": s3, "here": tmp_path}.items():
        run_locally(job_of(f"{place}/step-*", tokenizer=None) | greedy, out=tmp_path / out, report=False)
        replies.append(samples(tmp_path / out).sort("model", "instance_hash")["response"].to_list())
    assert replies[0] == replies[1] and replies[0][:2] != replies[0][2:]
    assert fetched[WEIGHTS] == (tmp_path / "step-10" / WEIGHTS).stat().st_size
    assert not {"optimizer.pt", "trainer_state.json"} & fetched.keys()


def test_the_identity_follows_the_weights_and_nothing_else(upload):
    original = model_of(uri := upload("a", 1)).identity
    (locate(uri) / "optimizer.pt").unlink()
    assert model_of(uri).identity == model_of(upload("copy", 1)).identity == original
    assert model_of(upload("a", 2)).identity != original


def test_what_is_not_a_whole_model_is_bad_input_and_a_store_that_refuses_is_a_fault(upload, s3, store, tmp_path):
    max(locate(upload("step-1", 1, shard="2MB")).glob("model-*")).unlink()
    causes = {"step-*": "which its index names", "step-1": "which its index names", "step-2": "there is no folder"}
    for name, cause in (causes | {"epoch-*": "names no model", "step-*/hf": "no folder .*/hf"}).items():
        with pytest.raises(InputError, match=cause):
            model_of(f"{s3}/{name}")
    store.down = True
    try:
        ended = acts("plan", job_file(tmp_path, **job_of(f"{s3}/step-1")))
    finally:
        store.down = False
    assert (ended.code, f"cannot read {s3}/step-1" in ended.err) == (4, True)


def test_weights_that_changed_since_planning_are_refused(upload, tmp_path):
    plan = make_plan(job_of(uri := upload("a", 1)))
    assert {each.state for each in examine_machine([plan.models[0].spec]).findings if each.subject == uri} == {"ok"}
    upload("a", 2)
    with pytest.raises(ActsError, match=f"{WEIGHTS} has changed since the job was planned"):
        run_plan(plan, RunFolder(tmp_path / "run"), report=False, local=True)
    (finding,) = (each for each in examine_machine([plan.models[0].spec]).findings if each.subject == uri)
    assert (finding.state, "has changed" in finding.detail) == ("error", True)
    (locate(uri) / WEIGHTS).unlink()
    with pytest.raises(ActsError, match="was deleted since"):
        weights_of(plan.models[0].spec.origin)


def test_a_change_during_the_download_leaves_none_of_its_bytes(upload, tmp_path, fetched, monkeypatch):
    monkeypatch.setattr(download, "RANGES_AT_ONCE", 1)
    origin, steps = model_of(upload("a", 1)).spec.origin, [2]
    fetched.during = lambda name: steps and upload("a", steps.pop())
    with pytest.raises(ActsError, match="has changed"):
        weights_of(origin)
    upload("a", 1)
    assert weights_of(origin) == (tmp_path / "a" / WEIGHTS).read_bytes()


def test_a_killed_download_goes_on_and_replicas_that_share_the_cache_fetch_once(upload, tmp_path, cache, fetched):
    origin, content = model_of(upload("a", 1)).spec.origin, (tmp_path / "a" / WEIGHTS).read_bytes()
    assert subprocess.run([sys.executable, "-c", KILLED, repr(origin)]).returncode == -signal.SIGKILL
    assert not is_cached(origin) and not list(cache.rglob(WEIGHTS))
    with ThreadPoolExecutor(4) as replicas:
        assert set(replicas.map(weights_of, [origin] * 4)) == {content}
    assert fetched[WEIGHTS] == len(content) - 2 * RANGE * download.RANGES_AT_ONCE


def test_the_cache_drops_the_model_used_longest_ago_but_none_in_use(upload, cache, monkeypatch):
    a, b, c = (model_of(upload(name, step)).spec.origin for step, name in enumerate("abc"))
    (own := cache / "downloads" / "mine" / "notes.txt").parent.mkdir()
    own.write_text("not the cache's")
    monkeypatch.setenv("ACTS_CACHE_GB", f"{2.5 * sum(file.size for file in a.files) / 1e9:f}")
    for origin in a, b, a, c:
        weights_of(origin)
    assert list(map(is_cached, (a, b, c))) == [True, False, True]
    monkeypatch.setenv("ACTS_CACHE_GB", "0")
    with downloaded(a, weights=True):
        weights_of(b)
    assert list(map(is_cached, (a, b, c))) == [True, True, False]
    assert own.exists()
    monkeypatch.setenv("ACTS_CACHE_GB", "lots")
    with pytest.raises(InputError, match="ACTS_CACHE_GB should be a number"):
        weights_of(c)


def test_heads_load_from_the_store_with_a_tokenizer_from_there_too(upload, s3, tmp_path):
    for file in map(Path, AutoTokenizer.from_pretrained(SMALL).save_pretrained(tmp_path / "base")):
        (locate(s3) / "base" / file.name).write_bytes(file.read_bytes())
    model = model_of(upload("a", 1), tokenizer=f"{s3}/base")
    assert model.chat_format.prompt("Hi") == model_of(f"{s3}/a").chat_format.prompt("Hi")
    assert load_batcher(replace(model.spec, context=64, max_batch=2), 32).slots == 2
    assert is_cached(model.spec.origin)


@pytest.mark.slow
def test_a_submitted_pattern_is_found_by_the_head_and_fetched_by_a_worker(cluster, upload, s3, tmp_path):
    for step in 9, 10:
        upload(f"step-{step}", step)
    job = job_file(tmp_path, **job_of(f"{s3}/step-*", last=1), methods="baseline")
    command = [sys.executable, "-m", "acts_ray", "submit", job, "--address", cluster.url, "--out", f"{s3}/run"]
    code, log = cluster.run(*command, "--no-report")
    assert code == 0, log
    rows = load_samples(f"{s3}/run")
    assert (set(rows["model"]), rows["correct"].count()) == ({"step-10"}, 4)
    (model,) = json.loads((locate(s3) / "run" / "manifest.json").read_bytes())["models"]
    assert model["id"] == f"{s3}/step-10"
