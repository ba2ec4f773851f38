"""Manifests for runs that tests make up. They are of format 1, whose parts need no checksums."""

import json

_RUN = {"format_version": 1, "name": "run", "job": {}, "libraries": {}, "libraries_before": [], "models": []}
_RUN |= {"models_before": [], "choices": [], "heads": None}
_MODEL = {"identity": "made up", "id": "made up", "revision": None, "engine": "torch", "dtype": "float32"}
_MODEL |= {"simulated": False, "profile": {"name": "none"}}
_TASK = {"split": "test", "suite": None, "revision": "r", "grader": "number", "metric": "accuracy", "judge": None}
_CONFIG = {"current": True, "model_identity": "made up", "split": "test", "prompt": "cot", "prompt_params": {}}
_CONFIG |= {"prompt_budget": None, "demos": 0, "demo_seed": 0, "method": "baseline", "params": {}, "sampling": {}}
_CONFIG |= {"think_budget": 0, "answer_budget": 0, "template_tokens": None, "distractor_tokens": None, "skipped": 0}


def write_manifest(run, given):
    """Fills in the keys that `given` and its entries leave out."""
    manifest = _RUN | given
    for key, usual in ("models", _MODEL), ("tasks", _TASK), ("configs", _CONFIG):
        manifest[key] = [usual | entry for entry in manifest[key]]
    for config in manifest["configs"]:
        config |= {key: json.loads(config[key]) for key in ("params", "prompt_params") if isinstance(config[key], str)}
    (run / "manifest.json").write_text(json.dumps(manifest))
