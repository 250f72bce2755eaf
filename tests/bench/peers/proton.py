"""The cycles that a Triton Proton scope adds to the work of ../kernels, in each of Proton's modes.

Usage: proton.py SPANS BLOCKS. Prints a JSON object a line: mode, unroll, warps, added.
With one warp a single block runs; with 16 warps, BLOCKS do.
"""

import itertools
import json
import statistics
import sys

import torch
import triton
import triton.language as tl
import triton.profiler as proton
import triton.profiler.language as scopes

LAUNCHES: int = 3
BUFFERS: tuple[str, ...] = ("shared", "global")
# sched_barriers, the remaining option, is for AMD only.
OPTIONS: tuple[str, ...] = ("clock32", "time_shift", "sched_stores")

scopes.enable_semantic("triton")


@triton.jit
def cycles(like: tl.tensor) -> tl.tensor:
    """Reads %clock64 in every thread."""
    return tl.inline_asm_elementwise(
        "mov.u64 $0, %clock64;", "=l,r", [like], dtype=tl.int64, is_pure=False, pack=1
    )


@triton.jit(do_not_specialize=["turns"])
def kernel(
    out: tl.tensor, values: tl.tensor, turns: tl.tensor, UNROLL: tl.constexpr, THREADS: tl.constexpr
) -> None:
    """Times `turns` turns of UNROLL scopes, each around 32 dependent FMAs."""
    at = tl.program_id(0) * THREADS + tl.arange(0, THREADS)
    x = tl.load(values + at)
    factor = x * 0.5
    tl.debug_barrier()
    start = cycles(at)
    for _turn in range(turns):
        tl.inline_asm_elementwise(
            '.pragma "nounroll"; // $0', "=r", [], dtype=tl.int32, is_pure=False, pack=1
        )
        for _span in tl.static_range(UNROLL):
            scopes.enter_scope("work")
            for _fma in tl.static_range(32):
                x = tl.inline_asm_elementwise(
                    "fma.rn.f32 $0, $1, $2, $2;",
                    "=f,f,f",
                    [x, factor],
                    dtype=tl.float32,
                    is_pure=False,
                    pack=1,
                )
            scopes.exit_scope("work")
    tl.store(out + at, cycles(at) - start)
    tl.store(values + at, x)


def cycles_a_span(spans: int, unroll: int, blocks: int, warps: int) -> float:
    """The slowest warp of the median block, in the last launch."""
    out = torch.zeros((blocks, 32 * warps), dtype=torch.int64, device="cuda")
    for _ in range(LAUNCHES):
        values = torch.ones(out.shape, device="cuda")
        kernel[(blocks,)](out, values, spans // unroll, unroll, 32 * warps, num_warps=warps)
    slowest: list[int] = out.max(dim=1).values.tolist()
    return statistics.median(slowest) / spans


def check_recorded(unroll: int, warps: int, mode: proton.mode.Default) -> None:
    """Fails unless one block's trace in this mode has every scope of every warp."""
    spans = 16  # Its buffer in shared memory is a ring, which can be as small as 32 scopes.
    proton.start("check", data="trace", backend="instrumentation", mode=mode)
    cycles_a_span(spans, unroll, 1, warps)
    proton.finalize()
    with open("check.chrome_trace", encoding="utf-8") as file:
        found = sum(event["name"] == "work" for event in json.load(file)["traceEvents"])
    if found != LAUNCHES * spans * warps:
        sys.exit(f"Proton recorded {found} of {LAUNCHES * spans * warps} scopes in {mode}")


def main(spans: int, most_blocks: int) -> None:
    """Measures each mode against the same kernel without a profiling session."""
    choices = [c for n in range(len(OPTIONS) + 1) for c in itertools.combinations(OPTIONS, n)]
    for unroll, (blocks, warps) in itertools.product((8, 1), ((1, 1), (most_blocks, 16))):
        bare = cycles_a_span(spans, unroll, blocks, warps)
        for buffer, options in itertools.product(BUFFERS, choices):
            mode = proton.mode.Default(
                buffer_type=buffer, optimizations=",".join(options), buffer_size=4096 * warps
            )
            proton.start("profile", data="tree", backend="instrumentation", mode=mode)
            added = cycles_a_span(spans, unroll, blocks, warps) - bare
            proton.finalize()
            check_recorded(unroll, warps, mode)
            row = {"mode": " ".join((buffer, *options)), "unroll": unroll, "warps": warps}
            print(json.dumps({**row, "added": added}), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
