// Uses an exported page in headless Chromium as a reader would, and prints what it saw as JSON.
//
// Usage: node page.js PLAYWRIGHT_FOLDER CHROMIUM PAGE [frames]
"use strict";

const { pathToFileURL } = require("node:url");

const [playwright, executablePath, file, task] = process.argv.slice(2);

// Runs in the page: how many of the canvas's pixels have each legend entry's colour, and one of them.
function survey() {
  const canvas = document.querySelector("canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const box = canvas.getBoundingClientRect();
  return [...document.querySelectorAll("#legend button")].map((button) => {
    const [r, g, b] = getComputedStyle(button.firstChild).backgroundColor.match(/\d+/g).map(Number);
    const found = [];
    for (let at = 0; at < data.length; at += 4) {
      if (data[at] === r && data[at + 1] === g && data[at + 2] === b) found.push(at / 4);
    }
    const pixel = found[found.length >> 1] ?? 0;
    const [x, y] = [box.x + (pixel % canvas.width) + 0.5, box.y + Math.floor(pixel / canvas.width) + 0.5];
    return { name: button.textContent, pixels: found.length, x: Math.floor(x), y: Math.ceil(y - 0.5) };
  });
}

async function use(page) {
  const look = async () => {
    await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
    return { names: await page.evaluate(survey), range: await page.textContent("#range") };
  };
  const seen = { loaded: await look(), text: await page.innerText("body") };
  seen.histograms = await page.locator("table svg").count();
  if (!seen.loaded.names.length) return seen;

  const { x, y } = seen.loaded.names[0];
  await page.mouse.move(x, y);
  seen.tip = (await page.isVisible("#tip")) && (await page.textContent("#tip"));
  await page.mouse.wheel(0, -600);
  await page.waitForFunction((old) => document.getElementById("range").textContent !== old, seen.loaded.range);
  seen.zoomed = await look();
  await page.mouse.down();
  await page.mouse.move(x - 40, y);
  await page.mouse.up();
  seen.panned = await look();
  await page.click("#reset");
  seen.reset = await look();
  await page.click("#legend button");
  seen.filtered = await look();
  await page.click("#legend button");
  await page.dblclick("#legend button");
  seen.alone = await look();
  return seen;
}

// Runs in the page: the milliseconds that each of some frames takes to draw.
async function timeFrames() {
  const frames = [];
  while (frames.length < 60) {
    await new Promise(requestAnimationFrame);
    const began = performance.now();
    draw();
    frames.push(performance.now() - began);
  }
  return { frames };
}

// The same, with the page's own processor time for a frame, to which other programs add nothing.
async function costOfFrames(page) {
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const { frames } = await page.evaluate(timeFrames);
  const { metrics } = await session.send("Performance.getMetrics");
  const seconds = metrics.find(({ name }) => name === "TaskDuration").value;
  return { frames, processor: (seconds * 1000) / frames.length };
}

async function main() {
  const browser = await require(playwright).chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1400, height: 1100 }, offline: true });
    const url = pathToFileURL(file).href;
    const [errors, requests] = [[], []];
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("request", (request) => request.url() === url || requests.push(request.url()));
    await page.goto(url);
    let seen;
    if (task === "frames") seen = await costOfFrames(page);
    else seen = file.endsWith(".svg") ? { text: await page.textContent("svg") } : await use(page);
    errors.push(...(await page.locator("parsererror").allTextContents()));
    console.log(JSON.stringify({ ...seen, errors, requests }));
  } finally {
    await browser.close();
  }
}

main();
