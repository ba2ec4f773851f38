"""Task files of lm-evaluation-harness on small invented data: four of its own, and one of a user's."""

import json

from acts_ray.grading.harness import library_tasks

DATA = {
    "gsm8k": [{"question": f"What is {n} × 1,000?", "answer": f"It is {n},000.\n#### {n},000"} for n in range(1, 19)],
    "triviaqa": [
        {"question": f"Who was king number {n}", "answer": {"aliases": [f"King {n}", f"Rex {n}"]}} for n in range(18)
    ],
    "bbh_zeroshot_navigate": [{"input": f"Take {n} steps.", "target": ["Yes", "No"][n % 2]} for n in range(18)],
    "mmlu_anatomy_generative": [
        {"question": f"Bone {n}? ", "choices": ["skull", "rib", "femur", "ulna"], "answer": n % 4} for n in range(18)
    ],
}
_FILES = {
    "gsm8k": "gsm8k/gsm8k.yaml",
    "triviaqa": "triviaqa/default.yaml",
    "bbh_zeroshot_navigate": "bbh/zeroshot/navigate.yaml",
    "mmlu_anatomy_generative": "mmlu/generative/mmlu_anatomy.yaml",
}
OWN = """\
task: colours
dataset_path: json
dataset_kwargs: {data_files: {test: colours.jsonl}}
test_split: test
description: "Name the colour.\\n\\n"
process_docs: !function colour_code.numbered
doc_to_text: "{{number}}. {{thing}}:"
doc_to_target: colour
process_results: !function colour_code.scores
generation_kwargs: {until: ["\\n\\n"], max_gen_toks: 8}
metric_list:
  - {metric: named, aggregation: mean, higher_is_better: true}
  - {metric: overlap, aggregation: mean, higher_is_better: true}
  - {metric: letters, aggregation: median, higher_is_better: true}
"""
OWN_CODE = """\
def numbered(docs):
    print("numbering")
    return docs.map(lambda doc, index: {"number": index + 1}, with_indices=True)


def scores(doc, results):
    reply, colour = results[0], doc["colour"]
    if "crash" in reply:
        raise ValueError("no")
    shared = len(set(reply) & set(colour)) / len(set(colour))
    return {"named": colour in reply, "overlap": 2 if "twice" in reply else shared, "letters": len(reply)}
"""


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def library_task(folder, name, **changes):
    """A file that includes the library's own, and only points it at local data."""
    write_rows(folder / name / "test.jsonl", DATA[name][:6])
    write_rows(folder / name / "train.jsonl", DATA[name][6:])
    test, train = (str(folder / name / f"{split}.jsonl") for split in ("test", "train"))
    data = {"data_files": {"test": test, "validation": test, "train": train, "dev": train}}
    config = {"include": str(library_tasks() / _FILES[name]), "task": name, "dataset_path": "json"}
    file = folder / f"{name}.yaml"
    file.write_text(json.dumps(config | {"dataset_name": None, "dataset_kwargs": data} | changes))
    return file


def own_task(folder):
    things = {"grass": "green", "sky": "blue", "coal": "black", "snow": "white"}
    write_rows(folder / "colours.jsonl", [{"thing": thing, "colour": colour} for thing, colour in things.items()])
    (folder / "colour_code.py").write_text(OWN_CODE)
    (folder / "colours.yaml").write_text(OWN)
    return folder / "colours.yaml"
