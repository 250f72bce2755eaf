// The barrier and the loads of waits.cu, in WGSL.

@group(0) @binding(0) var<storage, read_write> devclock_spans: array<u32>;
@group(0) @binding(1) var<storage, read_write> data: array<vec4<u32>>;
var<immediate> cycles: u32;

const ROUNDS = 21u;

@compute @workgroup_size(64)
fn barrier(@builtin(local_invocation_index) local: u32) {
    devclock_open(local / 32, local % 32 == 0);
    for (var round = 0u; round < ROUNDS; round++) {
        workgroupBarrier();
        let start = get_cycle_counter().x;
        let span = devclock_begin(select(u32("wait"), u32("work"), local < 32));
        while local < 32 && get_cycle_counter().x - start < cycles {}
        workgroupBarrier();
        devclock_end(span);
        devclock_end(devclock_begin("after"));
    }
}

fn loads(local: u32, waits: bool) {
    devclock_open(local / 32, local % 32 == 0);
    for (var round = 0u; round < ROUNDS; round++) {
        devclock_lap("wait");
        let value = data[round * 16384u + local];
        if waits {
            devclock_wait_for(value);
        }
        devclock_lap("after");
        data[round * 16384u + local] = value + 1u;
    }
}

@compute @workgroup_size(64)
fn load(@builtin(local_invocation_index) local: u32) {
    loads(local, false);
}

@compute @workgroup_size(64)
fn load_with_wait_for(@builtin(local_invocation_index) local: u32) {
    loads(local, true);
}
