"""Our speed beside the peers'. It ends with a Markdown table, whose figures are medians over the rounds.

make bench BENCH='--model Qwen/Qwen3-8B --instances 512'
"""

import argparse
import os
import platform
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter

from acts_analysis.support.labels import counted
from benchmarks.speed.setting import Setting, figures_of

USUAL = {
    "plain": "plain:measure",
    "crowded": "crowded:measure",
    "table4": "sharing:table4",
    "probing": "probing:measure",
    "step": "step:measure",
    "tree": "tree:measure",
    "scheduler": "scheduler:measure",
    "driver": "driver:measure",
}
BENCHMARKS = USUAL | {
    "table5": "sharing:table5",
    "server": "served:plain",
    "server-table4": "served:table4",
    "harness": "harness:measure",
    "harness-sweep": "harness:sweep",
    "torch": "torch_engine:measure",
    "pools": "pools:measure",
    "scaling": "scaling:measure",
    "busy": "cluster:busy",
    "small": "cluster:small",
    "spot": "spot:measure",
    "size": "size:measure",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    others = ", ".join(name for name in BENCHMARKS if name not in USUAL)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default {', '.join(USUAL)}; also {others}")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Hub id or an absolute path")
    parser.add_argument("--url", help="of a server that has the model; by default the `server` benchmarks start vLLM's")
    parser.add_argument("--dtype", default="auto", help="float32 is faster on a CPU with no bfloat16 instructions")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--instances", type=int, default=32, help="half of a batch; most take a multiple")
    parser.add_argument("--data-dir", type=Path, help="read the benchmarks from here, and not from the Hub")
    parser.add_argument("--samples", type=int, default=10_000_000, help="of the large sweep in `size`")
    given = vars(parser.parse_args())
    names = given.pop("names") or list(USUAL)
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()!r}; choose from {', '.join(BENCHMARKS)}")
    if min(given["rounds"], given["instances"], given["samples"]) < 1:
        parser.error("--rounds, --instances and --samples must be at least 1")
    setting, start, rows = Setting(**given), perf_counter(), []
    try:
        for name in names:
            print(name, flush=True)
            # A process for each, which gives its memory and its GPU back.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                rows += [
                    (f"`{name}`", *each) for each in process.submit(figures_of, BENCHMARKS[name], setting).result()
                ]
    finally:  # what was measured before a failure is still wanted
        taken = f"{counted(setting.rounds, 'round')} in {(perf_counter() - start) / 60:.0f} minutes"
        print(f"\n{setting.model}, dtype {setting.dtype}, on {_machine()}: {taken}.\n")
        for row in [("`BENCH`", "Work", "Measured", "Target"), ("---",) * 4, *rows]:
            print(f"| {' | '.join(row)} |")


def _machine() -> str:
    cores = f"{os.cpu_count()} {platform.machine()} cores"
    if not shutil.which("nvidia-smi"):
        return cores
    gpus = subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], capture_output=True, text=True)
    return " and ".join([*gpus.stdout.splitlines()[:1], cores])


main()
