// Three passes of a frame: move the particles, pull them towards the centre, and shade them.

@group(0) @binding(0) var<storage, read_write> particles: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read_write> devclock_spans: array<u32>;

@compute @workgroup_size(64)
fn advance(@builtin(global_invocation_id) id: vec3<u32>) {
    devclock_open(id.x / 64, id.x % 64 == 0);
    devclock_lap("move");
    let particle = particles[id.x];
    let speed = particle.y + sin(f32(id.x));
    devclock_lap("store");
    particles[id.x] = vec4(particle.x + speed / 60, speed, particle.zw);
}

@compute @workgroup_size(64)
fn attract(@builtin(global_invocation_id) id: vec3<u32>) {
    devclock_open(id.x / 64, id.x % 64 == 0);
    devclock_lap("pull");
    var pull = devclock_tie_f32(particles[id.x].x);
    for (var step = 0; step < 64; step++) {
        pull /= sqrt(1 + pull * pull);
    }
    pull = devclock_tie_f32(pull);
    devclock_lap("store");
    particles[id.x].y -= pull;
}

@compute @workgroup_size(64)
fn shade(@builtin(global_invocation_id) id: vec3<u32>) {
    devclock_open(id.x / 64, id.x % 64 == 0);
    devclock_lap("glow");
    let glow = devclock_tie_f32(exp(-abs(particles[id.x].y)));
    devclock_lap("store");
    particles[id.x].z = glow;
}
