// Drawing. Spans go into a buffer that holds each pixel's owner, which costs far less than a
// canvas call for each, and tells at once what lies under the pointer.

const canvas = $("canvas");
const context = canvas.getContext("2d");
const backing = document.createElement("canvas");
const [AXIS, BAR, CURVE, LEVEL, STRIP_LEVELS] = [22, 18, 72, 16, 8];
// An owner is a span's index, NOBODY, or FIRST_LANE less a lane's index.
const [NOBODY, FIRST_LANE] = [-1, -2];

const plot = { left: 0, top: 0, width: 1, height: 1 };
const theme = {};
let owners, image, spanPixels, strips;

const xOf = (time) => ((time - view.from) / (view.to - view.from)) * plot.width;
const timeAt = (x) => view.from + (x / plot.width) * (view.to - view.from);
const yOf = (row) => ((row - view.top) / view.rows) * plot.height;
const rowAt = (y) => view.top + (y / plot.height) * view.rows;

function pixelOf(colour) {
  context.fillStyle = colour;
  const rgb = parseInt(context.fillStyle.slice(1), 16);
  return new Uint32Array(new Uint8Array([rgb >> 16, rgb >> 8, rgb, 255]).buffer)[0];
}

function measure() {
  const style = getComputedStyle(canvas);
  for (const key of ["ink", "quiet", "rule", "lane", "curve", "alarm"]) {
    theme[key] = style.getPropertyValue(`--${key}`).trim();
  }
  plot.top = AXIS;
  strips = data.strips.map(([label, bars]) => {
    const levels = Math.min(STRIP_LEVELS, bars.reduce((most, bar) => Math.max(most, bar[1] + 1), 1));
    plot.top += levels * BAR;
    return { label, bars, levels, top: plot.top - levels * BAR };
  });
  plot.top += 4;
  plot.left = Math.ceil(16 + 6.5 * rows.reduce((most, row) => Math.max(most, row.label.length), 11));
  plot.width = Math.max(1, canvas.clientWidth - plot.left) | 0;
  const room = Math.max(300, innerHeight - 370);
  const tallest = rows.reduce((most, row) => Math.max(most, row.slots), 1) * 3 * LEVEL;
  const pitch = Math.min(tallest, Math.floor(room / rows.length));
  plot.height = Math.max(1, pitch >= 3 ? pitch * rows.length : room);
  const height = plot.top + plot.height + (data.curves.length ? CURVE + 12 : 0);
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  [backing.width, backing.height] = [plot.width, plot.height];
  owners = new Int32Array(plot.width * plot.height);
  image = new ImageData(plot.width, plot.height);

  const byName = data.names.map((name) => pixelOf(name.colour));
  const byKind = [0, pixelOf(theme.ink), pixelOf(theme.alarm)];
  spanPixels = Uint32Array.from(spans.name, (name, id) => byKind[spans.kind[id]] || byName[name]);
}

// Gives a box to an owner. One that is narrower than a pixel takes only what no span has, so
// that it neither vanishes nor pushes out the spans that really fill that pixel.
function claim(owner, from, to, top, bottom) {
  const { width } = plot;
  const pixels = owners;
  // Truncating rounds a positive number, and is much quicker than Math.round.
  const left = from < 0 ? 0 : from < width ? (from + 0.5) | 0 : width;
  const right = to < 0 ? 0 : to < width ? (to + 0.5) | 0 : width;
  const alone = left < width ? left : width - 1;
  if (right <= left && pixels[top * width + alone] >= 0) return;
  for (let line = top * width; line < bottom * width; line += width) {
    if (right - left > 32) pixels.fill(owner, line + left, line + right);
    else if (right > left) for (let at = line + left; at < line + right; at++) pixels[at] = owner;
    else pixels[line + alone] = owner;
  }
}

// The pixel lines between two heights: at least one, and a free one below where there is room.
function lines(top, bottom) {
  const first = Math.round(top);
  const last = Math.max(first + 1, Math.round(bottom) - (bottom - top >= 4 ? 1 : 0));
  return [clamp(first, 0, plot.height) | 0, clamp(last, 0, plot.height) | 0];
}

function claimLane(lane, top, height, labels) {
  const [first, last] = lines(top, top + height);
  if (first >= last) return;
  if (!data.summarised) claim(FIRST_LANE - lane.id, xOf(lane.start), xOf(lane.end), first, last);
  // With too little room to stack the levels, inner spans are painted over outer ones.
  const step = height / lane.levels;
  const stacked = step >= 3;
  const levels = stacked && Array.from({ length: lane.levels }, (_, n) => lines(top + n * step, top + (n + 1) * step));
  const { from, to } = view;
  const scale = plot.width / (to - from);
  const { name, kind, level, start, end } = spans;
  const stop = lane.first + lane.count;
  for (let id = lane.first; id < stop && start[id] <= to; id++) {
    if (end[id] < from || hidden[name[id]]) continue;
    const up = stacked ? levels[level[id]][0] : first;
    const down = stacked ? levels[level[id]][1] : last;
    const left = (start[id] - from) * scale;
    let right = (end[id] - from) * scale;
    if (kind[id] === UNCLOSED) right = left + 3;
    else if (kind[id] === MARK) right = left + (stacked ? 1.5 : 0);
    else if (stacked && right - left > 6 && !data.summarised) right -= 1;
    claim(id, left, right, up, down);
    if (step >= 12 && right - left > 36 && !data.summarised) {
      labels.push([data.names[name[id]].text, left, right, top + (level[id] + 0.5) * step]);
    }
  }
}

// Writes in a box of the plot's width, cut to fit.
function label(text, left, right, y) {
  const from = Math.max(left, 0) + 4;
  const fits = Math.floor((Math.min(right, plot.width) - from) / 6.5);
  if (fits >= 3) context.fillText(text.length > fits ? `${text.slice(0, fits - 1)}…` : text, plot.left + from, y);
}

function sideLabel(text, y) {
  context.fillStyle = theme.quiet;
  context.fillText(text, plot.left - 8 - context.measureText(text).width, y);
}

function colourIn(pixels, owners, spanPixels, lanePixel) {
  for (let at = 0; at < pixels.length; at++) {
    const owner = owners[at];
    pixels[at] = owner >= 0 ? spanPixels[owner] : owner === NOBODY ? 0 : lanePixel;
  }
}

function drawRows() {
  owners.fill(NOBODY);
  const labels = [];
  const pitch = plot.height / view.rows;
  const every = 2 ** Math.max(0, Math.ceil(Math.log2(14 / pitch)));
  const inner = pitch >= 3 ? pitch - Math.min(6, Math.ceil(pitch / 24)) : pitch;
  for (let at = Math.floor(view.top); at < Math.min(rows.length, view.top + view.rows); at++) {
    const row = rows[at];
    const height = inner / row.slots;
    // Rounding must not push a lane out of its row.
    const lowest = Math.max(yOf(at), yOf(at) + inner - 1);
    for (const lane of row.lanes) {
      if (lane.end < view.from || lane.start > view.to) continue;
      claimLane(lane, Math.min(lowest, yOf(at) + lane.slot * height), height, labels);
    }
    const middle = (Math.max(0, yOf(at)) + Math.min(plot.height, yOf(at + 1))) / 2;
    if (at % every === 0) sideLabel(row.label, plot.top + middle);
  }
  colourIn(new Uint32Array(image.data.buffer), owners, spanPixels, pixelOf(theme.lane));
  backing.getContext("2d").putImageData(image, 0, 0);
  context.imageSmoothingEnabled = false;
  context.drawImage(backing, plot.left, plot.top);
  context.fillStyle = "#fff";
  for (const [text, left, right, y] of labels) {
    if (y > 5 && y < plot.height - 5) label(text, left, right, plot.top + y);
  }
}

// Ticks count from the start of the launch at hand, which keeps their labels short.
function drawAxis() {
  const least = Math.max(1, ((view.to - view.from) * 100) / plot.width);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((digit) => digit * power).find((size) => size >= least);
  const seen = data.launches.find(([, , start, end]) => end >= view.from && start <= view.to);
  const zero = seen ? seen[2] : 0;
  sideLabel(seen ? `launch ${seen[0]} +` : "time", 9);
  for (let tick = Math.ceil((view.from - zero) / step); zero + tick * step <= view.to && tick < 2 ** 53; tick++) {
    const x = plot.left + Math.round(xOf(zero + tick * step));
    context.fillStyle = theme.rule;
    context.fillRect(x, 2, 1, canvas.clientHeight);
    context.fillStyle = theme.quiet;
    if (x < plot.left + plot.width - 50) context.fillText(tick ? exact(tick * step) : "0", x + 4, 9);
  }
}

function drawStrips() {
  for (const strip of strips) {
    sideLabel(strip.label, strip.top + BAR / 2);
    for (const [name, level, start, end] of strip.bars) {
      if (end < view.from || start > view.to || level >= strip.levels) continue;
      const [left, right] = [Math.max(0, xOf(start)), Math.min(plot.width, xOf(end))];
      const top = strip.top + level * BAR;
      context.fillStyle = theme.lane;
      context.fillRect(plot.left + left, top, Math.max(1, right - left - 1), BAR - 2);
      context.fillStyle = theme.ink;
      label(name, left, right, top + BAR / 2 - 1);
    }
  }
}

// The first curve is an area and the second a line. A pixel shows the highest value within it.
function drawCurves() {
  const floor = plot.top + plot.height + 10 + CURVE;
  data.curves.forEach(([name, top, steps], nth) => {
    context.beginPath();
    if (!nth) context.moveTo(plot.left, floor);
    let at = stepAt(steps, view.from);
    for (let x = 0; x < plot.width; x++) {
      let value = at < 0 ? 0 : steps[at][1];
      const until = timeAt(x + 1);
      while (at + 1 < steps.length && steps[at + 1][0] < until) value = Math.max(value, steps[++at][1]);
      context.lineTo(plot.left + x, floor - (value / top) * CURVE);
    }
    if (!nth) context.lineTo(plot.left + plot.width, floor);
    [context.fillStyle, context.strokeStyle, context.lineWidth] = [theme.curve, theme.ink, 1.5];
    if (nth) context.stroke();
    else context.fill();
    const y = floor - (nth ? 64 : 26);
    sideLabel(`${nth ? "━" : "■"} ${name}`, y);
    sideLabel(`0 to ${top}`, y + 14);
  });
}

function draw() {
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  context.font = "11px system-ui, Helvetica, Arial, sans-serif";
  context.textBaseline = "middle";
  drawAxis();
  drawStrips();
  drawRows();
  drawCurves();
  $("range").textContent = `${moment(Math.max(0, view.from))} to ${moment(view.to)}`;
}
