// The kernels of laps.rs.

struct Values { rounds: u32, every: u32, mask: u32, mode: u32 }

@group(0) @binding(0) var<storage, read_write> devclock_spans: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
var<immediate> values: Values;

const devclock_stage_laps = 19;
const devclock_stage_lanes = 2;

// Invocation `id`, with a lane for each `size` invocations.
fn place(id: u32, size: u32) -> DevclockPlace {
    let all = devclock_place(id / 64, 64, id % 64, size);
    return devclock_only_warps(devclock_one_block_in(all, values.every), values.mask);
}

// What ../laps.rs describes. Each invocation counts the rounds in its word of `out`.
fn work(id: u32) {
    devclock_role(select(u32("other"), u32("first"), id % 64 < 32));
    devclock_lap("copy");
    var x = out[id];
    devclock_wait_for(x);
    for (var round = 0u; round < values.rounds; round++) {
        let outer = devclock_begin("outer");
        devclock_lap("step");
        x = devclock_tie(x + 1);
        devclock_lap_with("inner", round);
        devclock_end(outer);
    }
    out[id] = x;
}

@compute @workgroup_size(64)
fn laps(@builtin(global_invocation_id) id: vec3<u32>) {
    devclock_open_at(place(id.x, 32), values.mode);
    work(id.x);
}

@compute @workgroup_size(64)
fn staged(@builtin(global_invocation_id) id: vec3<u32>) {
    devclock_open_staged(place(id.x, 32));
    work(id.x);
}

// Four lanes in a workgroup whose stage has two.
@compute @workgroup_size(64)
fn crowded(@builtin(global_invocation_id) id: vec3<u32>) {
    devclock_open_staged(place(id.x, 16));
    work(id.x);
}

@compute @workgroup_size(64)
fn tallies(@builtin(global_invocation_id) id: vec3<u32>) {
    devclock_open_totals(place(id.x, 32));
    work(id.x);
}

// Laps and nothing else, in a lane that is told only its index.
@compute @workgroup_size(64)
fn only_laps(@builtin(global_invocation_id) id: vec3<u32>) {
    devclock_open(id.x / 32, id.x % 32 == 0);
    for (var round = 0u; round < values.rounds; round++) {
        devclock_lap("step");
        out[id.x] += 1;
    }
}
