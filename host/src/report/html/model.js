// The data, unpacked, and what the reader is looking at. Names reach the page only as text.
"use strict";

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const [SPAN, MARK, UNCLOSED] = [0, 1, 2];
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

const rows = data.rows.map(([label, slots, resolution]) => ({ label, slots, resolution, lanes: [] }));
const lanes = [];
const spans = {};
for (const field of ["name", "kind", "level", "lane"]) spans[field] = new Int32Array(data.spans.length / 5);
for (const field of ["start", "end", "payload"]) spans[field] = new Float64Array(data.spans.length / 5);

for (let at = 0, next = 0; at < data.lanes.length; at += 8) {
  const [row, slot, index, launch, start, duration, levels, count] = data.lanes.slice(at, at + 8);
  const lane = { id: lanes.length, row, slot, index, launch, start, end: start + duration, levels, first: next, count };
  for (let time = start; next < lane.first + count; next++) {
    const [name, place, delay, length, payload] = data.spans.slice(next * 5, next * 5 + 5);
    time += delay;
    spans.name[next] = name;
    spans.kind[next] = place & 3;
    spans.level[next] = place >> 2;
    spans.lane[next] = lane.id;
    spans.start[next] = time;
    spans.end[next] = time + length;
    spans.payload[next] = payload;
  }
  lanes.push(lane);
  rows[row].lanes.push(lane);
}

// The times and the rows on screen; rows count in fractions.
const view = { from: 0, to: 1, top: 0, rows: 1 };
const hidden = new Uint8Array(data.names.length);

const bounds = [...data.whole];
for (const [, bars] of data.strips) {
  for (const [, , start, end] of bars) {
    bounds[0] = Math.min(bounds[0], start);
    bounds[1] = Math.max(bounds[1], end);
  }
}

const UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
const unitOf = (ns) => UNITS.find(([scale]) => Math.abs(ns) >= scale) ?? UNITS[3];

// A time to the nanosecond.
function exact(ns) {
  const [scale, unit] = unitOf(ns);
  return `${Math.round(ns) / scale} ${unit}`;
}

// A point on the capture's timeline.
function moment(ns) {
  return data.origin === "0" ? exact(ns) : `${BigInt(data.origin) + BigInt(Math.round(ns))} ns`;
}

// A duration that looks no more precise than its clock.
function measured(ns, resolution) {
  if (ns < resolution) return `<${exact(resolution)} (below the resolution)`;
  if (resolution > 1 && ns < 10 * resolution) return `~${exact(Number(ns.toPrecision(1)))}`;
  return exact(ns);
}

function describeLane(lane) {
  const row = rows[lane.row].label;
  const own = `lane ${lane.index}`;
  return `${row.endsWith(own) ? row : `${own} on ${row}`}, launch ${lane.launch}`;
}

function describeSpan(id) {
  const lane = lanes[spans.lane[id]];
  const row = rows[lane.row];
  const name = data.names[spans.name[id]].text;
  if (data.summarised) return [name, `${row.label}: part of a summary, not one span`];
  const length = [measured(spans.end[id] - spans.start[id], row.resolution), "a mark", "never ended"];
  const lines = [name, `${length[spans.kind[id]]}, at ${moment(spans.start[id])}`, describeLane(lane)];
  if (spans.payload[id] >= 0) lines.push(`payload ${spans.payload[id]}`);
  return lines;
}

// The index of the last step of a curve at or before a time, or -1.
function stepAt(steps, time) {
  let [low, high] = [0, steps.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (steps[middle][0] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}
