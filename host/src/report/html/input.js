// The pointer, the keys and the controls.

const SHORTEST_NS = 10;
let pending = false;

// Keeps the view within the capture, and draws it once before the next frame.
function update() {
  const margin = (bounds[1] - bounds[0]) * 0.01 + SHORTEST_NS;
  const [low, high] = [bounds[0] - margin, bounds[1] + margin];
  const length = clamp(view.to - view.from, SHORTEST_NS, high - low);
  view.from = clamp(view.from, low, high - length);
  view.to = view.from + length;
  view.top = clamp(view.top, 0, Math.max(0, rows.length - view.rows));
  $("tip").hidden = true;
  if (pending) return;
  pending = true;
  requestAnimationFrame(() => {
    pending = false;
    draw();
  });
}

function show([from, to]) {
  const margin = (to - from) * 0.005;
  [view.from, view.to] = [from - margin, to + margin];
  update();
}

function reset() {
  [view.top, view.rows] = [0, Math.max(1, rows.length)];
  const same = data.launches.findIndex(([, , start, end]) => start === data.first[0] && end === data.first[1]);
  $("launch").selectedIndex = same + 1;
  show(data.first);
}

function zoom(factor, x = plot.width / 2) {
  const time = timeAt(x);
  const length = Math.max(SHORTEST_NS, (view.to - view.from) / factor);
  view.from = time - (x / plot.width) * length;
  view.to = view.from + length;
  update();
}

function stretch(factor, y = 0) {
  const row = rowAt(y);
  view.rows = clamp(view.rows / factor, 0.001, Math.max(1, rows.length));
  view.top = row - (y / plot.height) * view.rows;
  update();
}

function pan(right, down) {
  const shift = timeAt(right) - view.from;
  [view.from, view.to, view.top] = [view.from + shift, view.to + shift, rowAt(down)];
  update();
}

// Makes a row tall enough to read its spans, or shows all rows again.
function toggleRow(at) {
  if (!rows[at]) return;
  const levels = rows[at].lanes.reduce((most, lane) => Math.max(most, lane.levels), 1);
  const open = Math.min(rows.length, plot.height / (rows[at].slots * levels * LEVEL + 6));
  view.rows = view.rows === open ? rows.length : open;
  view.top = at;
  update();
}

function describe(x, y) {
  if (x < 0 || x >= plot.width) return [];
  if (y >= plot.height) {
    const value = (steps) => steps[stepAt(steps, timeAt(x))]?.[1] ?? 0;
    return [moment(timeAt(x)), ...data.curves.map(([name, , steps]) => `${value(steps)} ${name}`)];
  }
  if (y < 0) {
    for (const strip of strips) {
      const level = Math.floor((y + plot.top - strip.top) / BAR);
      const under = ([, at, start, end]) => at === level && xOf(start) <= x + 2 && x - 2 <= xOf(end);
      const bar = level < strip.levels && strip.bars.find(under);
      if (bar) return [bar[0], `${exact(bar[3] - bar[2])}, at ${moment(bar[2])}`];
    }
    return [];
  }
  const owner = owners[Math.floor(y) * plot.width + Math.floor(x)];
  if (owner === NOBODY) return [];
  if (owner >= 0) return describeSpan(owner);
  const lane = lanes[FIRST_LANE - owner];
  return [describeLane(lane), `open for ${measured(lane.end - lane.start, rows[lane.row].resolution)}`];
}

const place = (event) => [event.offsetX - plot.left, event.offsetY - plot.top];
let dragged;

canvas.addEventListener("pointerdown", (event) => {
  const [x, y] = place(event);
  if (x < 0 && y >= 0 && y < plot.height) return toggleRow(Math.floor(rowAt(y)));
  dragged = event;
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("lostpointercapture", () => (dragged = undefined));
canvas.addEventListener("pointerleave", () => ($("tip").hidden = true));
canvas.addEventListener("pointermove", (event) => {
  if (dragged) {
    pan(dragged.clientX - event.clientX, dragged.clientY - event.clientY);
    dragged = event;
    return;
  }
  const tip = $("tip");
  const text = describe(...place(event));
  tip.textContent = text.join("\n");
  tip.hidden = !text.length;
  tip.style.left = "0";
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
});
canvas.addEventListener("wheel", (event) => {
  const [x, y] = place(event);
  // Over the labels the wheel scrolls the page.
  if (x < 0) return;
  event.preventDefault();
  const notch = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 40;
  const factor = (delta) => 2 ** clamp((-delta * notch) / 300, -2, 2);
  if (event.shiftKey) stretch(factor(event.deltaY || event.deltaX), clamp(y, 0, plot.height));
  else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX * notch, 0);
  else zoom(factor(event.deltaY), x);
}, { passive: false });

const KEYS = {
  "+": () => zoom(2),
  "=": () => zoom(2),
  "-": () => zoom(0.5),
  0: reset,
  ArrowLeft: () => pan(-100, 0),
  ArrowRight: () => pan(100, 0),
  ArrowUp: () => pan(0, -100),
  ArrowDown: () => pan(0, 100),
};
$("timeline").addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey || event.target === $("launch")) return;
  event.preventDefault();
  KEYS[event.key]();
});
$("zoom-in").onclick = KEYS["+"];
$("zoom-out").onclick = KEYS["-"];
$("taller").onclick = () => stretch(2);
$("reset").onclick = reset;

$("launch").add(new Option("all launches"));
for (const [number, name] of data.launches) $("launch").add(new Option(`launch ${number}: ${name}`));
$("launch").onchange = () => show(data.launches[$("launch").selectedIndex - 1]?.slice(2) ?? data.whole);

const timed = new Set(spans.name.filter((_, id) => spans.kind[id] === SPAN));
const toggles = data.legend.map((name) => {
  const button = document.createElement("button");
  const swatch = document.createElement("i");
  if (timed.has(name)) swatch.style.background = data.names[name].colour;
  else swatch.className = "instant";
  button.append(swatch, data.names[name].text);
  button.onclick = () => filter((other) => (other === name ? !hidden[other] : hidden[other]));
  button.ondblclick = () => {
    const alone = data.legend.every((other) => other === name || hidden[other]);
    filter((other) => !alone && other !== name);
  };
  $("legend").append(button);
  return button;
});

function filter(hides) {
  data.legend.forEach((name, at) => {
    hidden[name] = hides(name);
    toggles[at].setAttribute("aria-pressed", !hidden[name]);
  });
  update();
}

function fit() {
  measure();
  update();
}
addEventListener("resize", fit);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", fit);
measure();
reset();
filter(() => false);
