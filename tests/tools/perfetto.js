// Imports a trace with Perfetto's trace processor, built for WebAssembly, and runs queries on it.
// Each query must give one string, which is printed on a line.
//
// Usage: node perfetto.js UI_FOLDER TRACE QUERY...
"use strict";

const { readFileSync } = require("node:fs");
const { basename, join } = require("node:path");
const { runInNewContext } = require("node:vm");

// Numbers from Perfetto's trace_processor.proto.
const STREAM_MESSAGE = 1;
const RPC = { sequence: 1, request: 2, fatal: 5, data: 101, query: 103, appended: 201, rows: 203, finalised: 212 };
const METHOD = { append: 1, finalise: 2, query: 3 };
const RESULT = { error: 2, batch: 3, strings: 5 };

const varint = (n) => (n < 128 ? [n] : [128 | (n % 128), ...varint(Math.floor(n / 128))]);
const number = (field, n) => Buffer.from([...varint(field * 8), ...varint(n)]);
const bytes = (field, body) => Buffer.concat([Buffer.from([...varint(field * 8 + 2), ...varint(body.length)]), body]);

// The bodies of the fields with a length that lie at the end of a path of field numbers.
function* find(message, ...path) {
  if (!path.length) return yield message;
  let at = 0;
  const next = () => (message[at] < 128 ? message[at++] : (message[at++] & 127) + 128 * next());
  while (at < message.length) {
    const key = next();
    const length = { 0: () => next() * 0, 1: () => 8, 2: next, 5: () => 4 }[key & 7]();
    if (key === path[0] * 8 + 2) yield* find(message.subarray(at, at + length), ...path.slice(1));
    at += length;
  }
}

// The bundle expects to be a web worker that fetches its module and talks through a port.
async function startEngine(folder, onReply) {
  const scope = { URL, TextDecoder, TextEncoder, Uint8Array, crypto, performance, setTimeout, clearTimeout };
  scope.self = scope;
  scope.location = new URL("file:///worker.js");
  scope.WorkerGlobalScope = Object;
  scope.console = Object.fromEntries(["log", "warn", "error"].map((level) => [level, () => {}]));
  scope.XMLHttpRequest = function () {
    this.send = () => {};
    this.open = (_, url) => {
      const response = new Uint8Array(readFileSync(join(folder, basename(url)))).buffer;
      Object.assign(this, { status: 200, response });
    };
  };
  runInNewContext(readFileSync(join(folder, "engine_bundle.js"), "utf8"), scope);
  const port = { postMessage: onReply };
  scope.onmessage({ data: port });
  await new Promise((resume) => setTimeout(resume, 100));
  return (request) => port.onmessage({ data: new Uint8Array(request) });
}

async function main(folder, trace, ...queries) {
  const replies = [];
  const send = await startEngine(folder, (reply) => replies.push(Buffer.from(reply)));
  let sequence = 0;
  const call = (method, ...fields) => {
    const request = [number(RPC.sequence, sequence++), number(RPC.request, method), ...fields];
    send(bytes(STREAM_MESSAGE, Buffer.concat(request)));
    const reply = Buffer.concat(replies.splice(0));
    const text = (...path) => [...find(reply, STREAM_MESSAGE, ...path)].join("");
    const error = text(RPC.fatal) + text(RPC.appended, RESULT.error) + text(RPC.finalised, 1) + text(RPC.rows, RESULT.error);
    if (error) throw new Error(error);
    return text(RPC.rows, RESULT.batch, RESULT.strings).replace(/\0$/, "");
  };
  call(METHOD.append, bytes(RPC.data, readFileSync(trace)));
  call(METHOD.finalise);
  for (const query of queries) console.log(call(METHOD.query, bytes(RPC.query, bytes(1, Buffer.from(query)))));
}

// Node's own report would quote the bundle's one very long line.
process.on("uncaughtException", (error) => {
  console.error(error.message ?? error);
  process.exit(1);
});
main(...process.argv.slice(2));
