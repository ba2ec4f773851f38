"""Our speed beside the peers'. Each figure is the median of some rounds, with its range.

make bench BENCH='--model Qwen/Qwen3-8B --instances 256 table4 plain'
"""

import argparse
import sys
from multiprocessing import get_context
from pathlib import Path

from benchmarks.speed.setting import Setting, print_lines

BENCHMARKS = {
    "table4": "sharing:table4",
    "table5": "sharing:table5",
    "plain": "plain:measure",
    "server": "served:plain",
    "server-table4": "served:table4",
    "harness": "harness:measure",
    "torch": "torch_engine:measure",
    "tree": "tree:measure",
    "scheduler": "scheduler:measure",
    "pools": "pools:measure",
    "scaling": "scaling:measure",
    "busy": "cluster:busy",
    "small": "cluster:small",
    "spot": "spot:measure",
    "size": "size:measure",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all of {', '.join(BENCHMARKS)}")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Hub id or an absolute path")
    parser.add_argument("--url", help="of a server that has the model; by default the `server` benchmarks start vLLM's")
    parser.add_argument("--dtype", default="auto", help="float32 is faster on a CPU with no bfloat16 instructions")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--instances", type=int, default=32, help="enough to fill a batch; some take a multiple")
    parser.add_argument("--data-dir", type=Path, help="read the benchmarks from here, and not from the Hub")
    parser.add_argument("--samples", type=int, default=10_000_000, help="of the large sweep in `size`")
    given = vars(parser.parse_args())
    names = given.pop("names") or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()!r}; choose from {', '.join(BENCHMARKS)}")
    if min(given["rounds"], given["instances"], given["samples"]) < 1:
        parser.error("--rounds, --instances and --samples must be at least 1")
    for name in names:
        print(name, flush=True)
        # A process for each, which gives its memory and its GPU back.
        process = get_context("spawn").Process(target=print_lines, args=[BENCHMARKS[name], Setting(**given)])
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(1)


main()
