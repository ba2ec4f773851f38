"""Bad input gets exit code 2 and one line that names the file, the place and the cause. Nothing starts."""

import pytest

from real_model import SMALL
from running import acts

GOOD = "models: sim\ntasks: modarith\n"
MATCHED = "models: {id: sim, profile: plain}\ntasks: modarith\nbudget: {prompt: 3072, answer: 256, total: 4096}\n"
LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)
)
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [{f'*a{n - 1}, ' * 9}]}}\n" for n in range(1, 10))


@pytest.fixture(autouse=True)
def in_an_empty_folder_without_ray(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("acts_ray.runtime.launcher.RayLauncher.check", lambda *_, **__: pytest.fail("it started Ray"))


def refusal(*arguments):
    result = acts(*arguments)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1), result.err
    return result.err


CASES = [
    (GOOD + "seed: 3", "job.yaml:3: seed: unknown key 'seed'; did you mean 'seeds'?"),
    (
        GOOD + "methods:\n  - baseline\n  - name: nspike",
        "job.yaml:5: methods[1].name: unknown method 'nspike'; did you",
    ),
    (GOOD + "methods: {name: n_spike, treshold: 0.1}", "methods.treshold: unknown key 'treshold'; did you mean 'thr"),
    (GOOD + "methods: {name: n_spike, threshold: [0.5, 1.5]}", "threshold: should be less than or equal to 1, got 1.5"),
    (GOOD + "methods: {name: n_spike, threshold: -0.1}", "greater than or equal to 0"),
    (GOOD + "methods: {name: n_spike, threshold: .nan}", "methods.threshold"),
    (GOOD + "methods: {name: n_spike, n: true}", "methods.n: should be a valid integer"),
    (GOOD + "methods: {name: n_spike, n: []}", "the list is empty"),
    (GOOD + "methods: {n: 1}", "'name' is required"),
    (GOOD + "methods: {nmae: wait}", "did you mean 'name'"),
    (GOOD + "methods: {name: wait, watch: eos}", "wait needs a thinking phase"),
    (GOOD + "methods: {name: wait, budget: {thinking: 5}}", "methods.budget.thinking: unknown key"),
    (GOOD + "methods: [{name: wait, label: x}, {name: fork, label: x}]", "two different configurations would be"),
    (GOOD + "methods: 'nowhere:method'", "cannot import 'nowhere'"),
    (GOOD + "methods: 'json:dumps'", "must be an `async def`"),
    (GOOD + "methods:", "methods: is empty"),
    (GOOD + "prompts: {style: chain}", "prompts.style: should be 'direct', 'cot', 'phasepilot' or 'raw'"),
    (GOOD + "prompts: {ablation: no_state}", "prompts.ablation: has no effect without `style: phasepilot`"),
    (GOOD + "prompts: {demos: 2, proxy: margin}", "prompts.proxy: has no effect without `demos: auto`"),
    (GOOD + "prompts: {demos: many}", "should be a whole number from 0 to 10,000, or 'auto'"),
    (GOOD + "prompts: {demos: auto, proxy: margin}\nsampling: {temperature: 0}", "the margin proxy needs 2 or more"),
    (GOOD + "prompts: {demos: auto}\nbudget: {prompt: 400}", "`demos: auto` needs 3 counts that fit"),
    (GOOD + "prompts: {demos: auto}\ndevelopment: {demos: [1, 2, 300]}", "leave 0 for a development split"),
    (GOOD + "development: {limit: 5}", "development: has no effect without `demos: auto`"),
    (GOOD + "overflow: skip", "job.yaml:3: overflow: is a setting of `prompts`"),
    (GOOD + "prompts: {overflow: skip}\nbudget: {prompt: 5}", "leaves nothing to run"),
    (GOOD + "methods: rerank\nsampling: {temperature: 0}", "rerank needs a temperature above 0"),
    (GOOD + "methods: {name: best_of_n, verifier: critic}", "methods.verifier: unknown model of this job 'critic'"),
    (MATCHED + "methods: {name: self_consistency, samples: 5}", "prompt 3,072 + 5 × answer 256 = 4,352 tokens"),
    (MATCHED + "methods: {name: tree_of_thought, beam: 8}", "8 × answer 256 = 5,120 tokens, and budget.total is 4,096"),
    (GOOD + "budget: {total: 3100}", "over the cap of 28 that budget.total leaves"),
    (GOOD + "prompts: {demos: 9000}", "9000 demonstrations are asked for"),
    (GOOD + "prompts: {demos: 8}\nbudget:\n  prompt: 100", "job.yaml:5: budget.prompt: the prompt for modarith"),
    (GOOD + "budget: {think: 131000}", "the context of sim is 131,072"),
    (GOOD + "budget: 512", "budget: expected a mapping"),
    (GOOD + "sampling: {top_p: 0}", "sampling.top_p: should be greater than 0"),
    (GOOD + "replicas: {min: 4, max: 2}", "min (4) is above max (2)"),
    (GOOD + "name: ../elsewhere", "names the run's folder"),
    (GOOD + "seeds: 1000000", "500,000,000 samples; the limit is"),
    (GOOD + f"methods: {{name: fork, waits: {list(range(200))}, max_forks: {list(range(200))}}}", "the limit is"),
    (GOOD + "seeds: 1\nseeds: 2", 'job.yaml:4: not valid YAML: found duplicate key "seeds"'),
    (GOOD + "budget:\n\tthink: 5", "job.yaml:4: not valid YAML: a tab"),
    ("models:\N{NO-BREAK SPACE}sim\ntasks: modarith", "non-breaking spaces"),
    (GOOD + "name: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ("models: {id: sim, profile: plain}\ntasks: modarith\nmethods: wait", "`profile: prompted` gives"),
    ("models: {id: sim, profile: qwen}\ntasks: modarith", "models.profile: unknown profile 'qwen'; did you mean"),
    ("models: {id: sim, profile: gemma4}\ntasks: modarith", "this model has no '<channel|>'"),
    (GOOD + "prompts: {system: ' '}", "prompts.system"),
    (GOOD + "prompts: {template: {effort: []}}", "prompts.template: its lists should make from 1"),
    (GOOD + "prompts: {template: {messages: hi}}", "'messages' is not a variable"),
    (GOOD + "prompts: {template: {enable_thinking: false}}\nmethods: wait", "`template` or `system` switches it off"),
    (GOOD + "methods: {name: baseline, closing: 'Enough.</think>'}", "methods.closing: should not hold </think>"),
    (f"models: {SMALL}\ntasks: modarith\nprompts: {{template: {{efort: low}}}}", "has no variable 'efort'"),
    ("models: {id: sim, options: {spikes: 1}}\ntasks: modarith", "models.options.spikes: unknown key"),
    ("models: nobody/no-such-model\ntasks: modarith", "job.yaml:1: models.id: cannot find model"),
    ("models: ./checkpoints/last\ntasks: modarith", "there is no folder"),
    (f"models: {SMALL}\ntasks: modarith\nbudget: {{answer: 8190}}", f"the context of {SMALL} is 8,192"),
    ("models: sim\ntasks: [gsm8]", "job.yaml:2: tasks[0]"),
    ("models: sim\ntasks: {name: x, path: gone.csv, input: q, target: a, grader: number}", "gone.csv"),
    ("models: sim\ntasks: [modarith, modarith]", "two tasks are called"),
    ("models: sim", "'tasks' is required"),
    ("", "a job file is a mapping"),
    (LAUGHS, "once its aliases are expanded"),
    (MERGES, "once its aliases are expanded"),
    ("a: &a [*a]", "nested more than"),
    ("a: " + "[" * 5000, "nested more than"),
    ("#" * 300_000, "at most 256 KiB"),
]


@pytest.mark.parametrize(("text", "message"), CASES, ids=[message for _, message in CASES])
def test_a_bad_job(tmp_path, text, message):
    (tmp_path / "job.yaml").write_text(text, "utf-8")
    assert message in refusal("run", "job.yaml")
    assert [path.name for path in tmp_path.iterdir()] == ["job.yaml"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run gone.yaml", "gone.yaml: no such job file"),
        ("run quikstart", "did you mean 'quickstart'"),
        ("run job.yaml --set seeds", "--set takes key=value"),
        ("run job.yaml --set seeds=many", "job.yaml with --set: seeds: should be a valid integer"),
        ("run job.yaml --set seeds.3.x=1", "seeds"),
        ("run job.yaml --limit 0", "--limit must be at least 1"),
        ("run job.yaml --data-dir gone", "gone is not a folder"),
        ("run job.yaml --out job.yaml", "cannot write a run there"),
        ("status .", "not a run"),
        ("report gone", "gone"),
        ("grade gone.jsonl", "gone.jsonl"),
        ("init job.yaml", "File exists"),
    ],
)
def test_a_bad_command(tmp_path, arguments, message):
    (tmp_path / "job.yaml").write_text(GOOD.replace("sim", SMALL) if "--out" in arguments else GOOD)
    assert message in refusal(*arguments.split())
