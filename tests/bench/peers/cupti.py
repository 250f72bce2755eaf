"""Runs the program in graph.so under torch.profiler, and prints CUPTI's times for its kernels."""

import ctypes
import json
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile


def main() -> None:
    program = ctypes.CDLL("./graph.so")
    torch.zeros(1, device="cuda")
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        program.main()
        ctypes.CDLL(None).fflush(None)
    profiler.export_chrome_trace("trace.json")
    events = json.loads(Path("trace.json").read_text(encoding="utf-8"))["traceEvents"]
    kernels = [e for e in events if e.get("cat") == "kernel" and "iterate" in e["name"]]
    print(json.dumps([[e["ts"], e["dur"]] for e in kernels]))


if __name__ == "__main__":
    main()
