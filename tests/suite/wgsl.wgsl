// The kernels of wgsl.rs.

struct Values { count: u32, mode: u32 }

@group(0) @binding(0) var<storage, read_write> devclock_spans: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
var<immediate> values: Values;

fn churn(seed: u32, rounds: u32) -> u32 {
    var x = devclock_tie(seed);
    for (var round = 0u; round < rounds; round++) {
        x = (x * 1664525u) ^ (x >> 13u);
    }
    return devclock_tie(x);
}

@compute @workgroup_size(1)
fn clocks() {
    let start = get_device_clock();
    let first = get_cycle_counter();
    let x = churn(1u, values.count);
    let last = get_cycle_counter();
    let end = get_device_clock();
    let words = array(start.x, start.y, end.x, end.y, first.x, first.y, last.x, last.y,
        x, devclock_compute_unit());
    for (var i = 0; i < 10; i++) {
        out[i] = words[i];
    }
}

// `count` spans in each lane of 32 invocations.
@compute @workgroup_size(64)
fn steps(@builtin(global_invocation_id) id: vec3<u32>) {
    devclock_open_in(id.x / 32, id.x % 32 == 0, values.mode);
    var x = 1u;
    for (var i = 0u; i < values.count; i++) {
        devclock_anchor();
        let span = devclock_begin_with("step", i);
        x = churn(x, 8u);
        devclock_end(span);
    }
    out[id.x] = x;
}

// Nested and overlapping spans, marks, and a return from inside a loop that leaves a span open.
@compute @workgroup_size(64)
fn shapes(@builtin(global_invocation_id) id: vec3<u32>) {
    devclock_open(id.x / 32, id.x % 32 == 0);
    let outer = devclock_begin("outer");
    let a = devclock_begin("a");
    let b = devclock_begin("b");
    out[id.x] = churn(id.x, 100u);
    devclock_end(a);
    out[id.x] = churn(out[id.x], 100u);
    devclock_end(b);
    devclock_mark_with("mark", 0xFFFFFFFFu);
    devclock_end(outer);
    devclock_mark(0xFFFFFFFFu);
    loop {
        switch values.count {
            case 0u: {
                _ = devclock_begin("never ends");
                return;
            }
            default: { return; }
        }
    }
}

var<workgroup> tile: array<u32, 4>;

// Indexes a buffer and an array with `count`.
@compute @workgroup_size(1)
fn stray() {
    tile[3] = 7u;
    out[0] = out[values.count];
    out[1] = tile[values.count];
    out[values.count] = 0xBADu;
}

// `count` anchors, each made due by moving the last one's time back.
@compute @workgroup_size(64)
fn anchors(@builtin(global_invocation_id) id: vec3<u32>) {
    devclock_open_in(id.x / 32, id.x % 32 == 0, values.mode);
    for (var i = 0u; i < values.count; i++) {
        let gap = vec2(DEVCLOCK_ANCHOR_GAP, 0u);
        devclock_lane.anchored_at = devclock_elapsed(gap, devclock_lane.anchored_at);
        devclock_anchor();
        let span = devclock_begin("step");
        out[id.x] = churn(i, 1000u);
        devclock_end(span);
    }
}
