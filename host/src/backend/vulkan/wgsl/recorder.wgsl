// The recorder of kernels/src/recorder.rs. The user declares `devclock_spans`, and source.rs makes
// the DEVCLOCK_ constants from wire.rs.

// A span that has begun.
struct DevclockSpan {
    name: u32,
    has_payload: bool,
    payload: u32,
    start: vec2<u32>,
}

// An invocation that is no writer, or whose lane has no place, is not `live` and has no slots.
struct DevclockLane {
    live: bool,
    index: u32,
    mode: u32,
    // The lane's first word, and that of its records.
    start: u32,
    records: u32,
    capacity: u32,
    anchor_slots: u32,
    cycle_bits: u32,
    count: u32,
    // The newest record and its slot. It is stored inside the next span, where that costs least.
    held: vec4<u32>,
    slot: u32,
    holding: bool,
    unclosed: u32,
    anchors: u32,
    anchored_at: vec2<u32>,
}

var<private> devclock_lane: DevclockLane;

// Opens lane `index`. Exactly one invocation of a dispatch may be its `writer`.
fn devclock_open(index: u32, writer: bool) {
    devclock_open_in(index, writer, DEVCLOCK_MODE_KEEP_FIRST);
}

fn devclock_open_in(index: u32, writer: bool, mode: u32) {
    devclock_close();
    devclock_lane = DevclockLane();
    devclock_lane.index = index;
    devclock_lane.slot = ~0u;
    if mode == DEVCLOCK_MODE_KEEP_LAST || mode == DEVCLOCK_MODE_TOTALS {
        devclock_lane.mode = mode;
    }
    if writer {
        devclock_claim();
    }
    // Or a buffer that is launched with twice would show both launches' totals as the last's.
    if devclock_lane.mode == DEVCLOCK_MODE_TOTALS && devclock_lane.live
        && devclock_spans[devclock_lane.start + DEVCLOCK_LANE_OPENED] != 0u {
        for (var slot = 0u; slot < devclock_lane.capacity; slot++) {
            devclock_set_slot(devclock_lane.records + slot * DEVCLOCK_SLOT_WORDS, vec4<u32>());
        }
    }
    let unit = devclock_compute_unit();
    let anchor = devclock_take_anchor();
    devclock_lane.anchored_at = anchor.xy;
    if devclock_lane.live {
        let start = devclock_lane.start;
        devclock_set_slot(start + DEVCLOCK_LANE_FIRST_ANCHOR, anchor);
        devclock_spans[start + DEVCLOCK_LANE_MODE] = devclock_lane.mode;
        devclock_spans[start + DEVCLOCK_LANE_UNIT] = unit;
        devclock_spans[start + DEVCLOCK_LANE_OPENED] = DEVCLOCK_OPENED ^ index;
    }
}

// Finds the lane's place. The header may be anything at all, so the place is held to the buffer's
// real length, and nothing is written under a header that fails its check.
fn devclock_claim() {
    const FRAME = DEVCLOCK_HEADER_WORDS + DEVCLOCK_TRAILER_WORDS;
    let words = arrayLength(&devclock_spans);
    if words < FRAME {
        return;
    }
    let shape = devclock_get_slot(DEVCLOCK_HEADER_LAYOUT);
    let lanes = shape.x;
    let capacity = shape.y;
    let anchors = shape.z;
    let check = DEVCLOCK_LAYOUT_SEED ^ lanes ^ (capacity * DEVCLOCK_CAPACITY_FACTOR)
        ^ (anchors * DEVCLOCK_ANCHORS_FACTOR);
    if shape.w != check || capacity > DEVCLOCK_MAX_CAPACITY || anchors > DEVCLOCK_MAX_ANCHORS {
        return;
    }
    let stride = DEVCLOCK_LANE_WORDS + (capacity + anchors) * DEVCLOCK_SLOT_WORDS;
    if devclock_lane.index >= lanes || devclock_lane.index >= (words - FRAME) / stride {
        devclock_spans[DEVCLOCK_HEADER_STRAY] = DEVCLOCK_STRAY;
        return;
    }
    devclock_lane.live = true;
    devclock_lane.start = DEVCLOCK_HEADER_WORDS + devclock_lane.index * stride;
    devclock_lane.records = devclock_lane.start + stride - capacity * DEVCLOCK_SLOT_WORDS;
    devclock_lane.capacity = capacity;
    devclock_lane.anchor_slots = anchors;
    devclock_lane.cycle_bits = devclock_spans[DEVCLOCK_HEADER_CYCLE_BITS];
}

// close.rs calls this wherever an entry point ends.
fn devclock_close() {
    if !devclock_lane.live {
        return;
    }
    let start = devclock_lane.start;
    devclock_set_slot(start + DEVCLOCK_LANE_LAST_ANCHOR, devclock_take_anchor());
    devclock_store_held();
    devclock_spans[start + DEVCLOCK_LANE_UNCLOSED] = devclock_lane.unclosed;
    devclock_spans[start + DEVCLOCK_LANE_COUNT] = devclock_lane.count;
    devclock_spans[start + DEVCLOCK_LANE_LAST_UNIT] = devclock_compute_unit();
    devclock_spans[start + DEVCLOCK_LANE_CLOSED] = DEVCLOCK_CLOSED ^ devclock_lane.index;
    devclock_lane = DevclockLane();
}

fn devclock_begin(name: u32) -> DevclockSpan {
    let span = DevclockSpan(name, false, 0u, get_cycle_counter());
    devclock_lane.unclosed += 1u;
    devclock_store_held();
    return span;
}

fn devclock_begin_with(name: u32, payload: u32) -> DevclockSpan {
    return DevclockSpan(name, true, payload, devclock_begin(name).start);
}

fn devclock_end(span: DevclockSpan) {
    // A span that is ended twice is recorded twice, and must not count as 2^32 unclosed ones.
    devclock_lane.unclosed -= u32(devclock_lane.unclosed != 0u);
    devclock_make_room();
    devclock_keep(span, DEVCLOCK_KIND_SPAN, get_cycle_counter());
}

fn devclock_mark(name: u32) {
    devclock_instant(DevclockSpan(name, false, 0u, get_cycle_counter()));
}

fn devclock_mark_with(name: u32, payload: u32) {
    devclock_instant(DevclockSpan(name, true, payload, get_cycle_counter()));
}

fn devclock_instant(span: DevclockSpan) {
    devclock_make_room();
    devclock_keep(span, DEVCLOCK_KIND_MARK, span.start);
}

// Ties the cycle counter to the device clock again, if that is due.
fn devclock_anchor() {
    let slots = devclock_lane.anchor_slots;
    let full = devclock_lane.mode != DEVCLOCK_MODE_KEEP_LAST && devclock_lane.anchors >= slots;
    if slots == 0u || full || devclock_lane.mode == DEVCLOCK_MODE_TOTALS {
        return;
    }
    let since = devclock_cycles(devclock_lane.anchored_at, get_cycle_counter());
    if since.x < DEVCLOCK_ANCHOR_GAP && since.y == 0u {
        return;
    }
    let anchor = devclock_take_anchor();
    let slot = devclock_lane.anchors % slots;
    devclock_set_slot(devclock_lane.start + DEVCLOCK_LANE_WORDS + slot * DEVCLOCK_SLOT_WORDS, anchor);
    devclock_lane.anchored_at = anchor.xy;
    devclock_lane.anchors += 1u;
    devclock_spans[devclock_lane.start + DEVCLOCK_LANE_ANCHORS] = devclock_lane.anchors;
}

// Reads both clocks together, and once more if something came between them.
fn devclock_take_anchor() -> vec4<u32> {
    let before = get_cycle_counter();
    var now = get_device_clock();
    var cycles = get_cycle_counter();
    if cycles.x - before.x > DEVCLOCK_ANCHOR_SPREAD {
        now = get_device_clock();
        cycles = get_cycle_counter();
    }
    return vec4(cycles, now);
}

// Counts a record. The count stops rather than wraps, so it never points at a kept slot again.
fn devclock_count() {
    devclock_lane.count += u32(devclock_lane.count < DEVCLOCK_COUNT_LIMIT);
}

// Frees `held` for a new record, and moves on to that record's slot.
fn devclock_make_room() {
    if devclock_lane.mode == DEVCLOCK_MODE_TOTALS {
        return;
    }
    if devclock_lane.holding {
        devclock_store_held();
    }
    devclock_count();
    if devclock_lane.mode == DEVCLOCK_MODE_KEEP_LAST {
        let next = devclock_lane.slot + 1u;
        devclock_lane.slot = next * u32(next < devclock_lane.capacity);
    } else {
        devclock_lane.slot = devclock_lane.count - 1u;
    }
}

fn devclock_store_held() {
    if devclock_lane.slot < devclock_lane.capacity {
        let at = devclock_lane.records + devclock_lane.slot * DEVCLOCK_SLOT_WORDS;
        devclock_set_slot(at, devclock_lane.held);
    }
    devclock_lane.holding = false;
}

fn devclock_keep(span: DevclockSpan, kind: u32, end: vec2<u32>) {
    // A number that is no name must not reach the kind's bits. The host shows it as unknown.
    let name = min(span.name, DEVCLOCK_MAX_NAMES - 1u);
    if devclock_lane.mode == DEVCLOCK_MODE_TOTALS {
        devclock_add_to_totals(name, devclock_cycles(span.start, end));
        return;
    }
    let whole_kind = kind | (u32(span.has_payload) * DEVCLOCK_KIND_PAYLOAD);
    let tag = ((whole_kind << DEVCLOCK_NAME_BITS) | name) << 16u;
    if span.has_payload {
        let high = ((span.start.y & 0xFFu) << 8u) | (end.y & 0xFFu);
        devclock_lane.held = vec4(span.start.x, span.payload, end.x, tag | high);
    } else {
        devclock_lane.held = vec4(span.start, end.x, tag | (end.y & 0xFFFFu));
    }
    devclock_lane.holding = true;
}

fn devclock_add_to_totals(name: u32, cycles: vec2<u32>) {
    if 2u * name + 1u >= devclock_lane.capacity {
        devclock_count();
        return;
    }
    let at = devclock_lane.records + 2u * name * DEVCLOCK_SLOT_WORDS;
    let sums = devclock_get_slot(at);
    let extremes = devclock_get_slot(at + DEVCLOCK_SLOT_WORDS);
    let first = (sums.x | sums.y) == 0u;
    let least = select(extremes.xy, cycles, first || devclock_less(cycles, extremes.xy));
    let most = select(extremes.zw, cycles, devclock_less(extremes.zw, cycles));
    devclock_set_slot(at, vec4(devclock_add(sums.xy, vec2(1u, 0u)), devclock_add(sums.zw, cycles)));
    devclock_set_slot(at + DEVCLOCK_SLOT_WORDS, vec4(least, most));
}

// Cycles from `start` to `end`, within the counter's width.
fn devclock_cycles(start: vec2<u32>, end: vec2<u32>) -> vec2<u32> {
    let cycles = devclock_elapsed(start, end);
    let bits = devclock_lane.cycle_bits;
    let mask = ~(~0u << (bits & 31u));
    if bits < 32u {
        return vec2(cycles.x & mask, 0u);
    } else if bits < 64u {
        return vec2(cycles.x, cycles.y & mask);
    }
    return cycles;
}

fn devclock_add(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let low = a.x + b.x;
    return vec2(low, a.y + b.y + u32(low < a.x));
}

fn devclock_less(a: vec2<u32>, b: vec2<u32>) -> bool {
    return a.y < b.y || (a.y == b.y && a.x < b.x);
}

fn devclock_get_slot(at: u32) -> vec4<u32> {
    return vec4(
        devclock_spans[at],
        devclock_spans[at + 1u],
        devclock_spans[at + 2u],
        devclock_spans[at + 3u],
    );
}

fn devclock_set_slot(at: u32, slot: vec4<u32>) {
    devclock_spans[at] = slot.x;
    devclock_spans[at + 1u] = slot.y;
    devclock_spans[at + 2u] = slot.z;
    devclock_spans[at + 3u] = slot.w;
}
