// The profile that src/sink/export/html/data.c put in the page.
import { readColumns } from "./columns.js";
import { baseName } from "./format.js";

/** As in src/sink/export/frame_kind.h. */
export const Kind = { USER: 0, KERNEL: 1, JIT: 2, UNNAMED: 3, MARKER: 4, HEADING: 5 };
/** As `enum language` in src/model/frame.h. */
export const LANGUAGES = ["", "Python", "Java", "JavaScript"];

/**
 * Times are nanoseconds from the first sample.
 * @typedef {{name: string, unit: string, noun: string, samples: number, weight?: number,
 *   hasWaits?: boolean, countsSamples?: boolean, exponent?: number,
 *   modes?: string | null}} ProfileEvent
 * @typedef {{tid: number, name: string, process: string}} Thread
 * @typedef {{time: number, duration: number, group: string, name: string, message: string}} Mark
 * @typedef {{category: string, name: string, description: string}} Gauge
 * @typedef {{name: string, path: string, module: string, kind: number, language: number}} Func
 * @typedef {[from: number, to: number]} Span
 *
 * @typedef {object} Finding
 * @property {string} title
 * @property {string} meaning
 * @property {string} fix
 * @property {string} command
 * @property {number | null} percent
 * @property {{path: string, samples: number}[]} binaries
 *
 * @typedef {object} Data
 * @property {string} title
 * @property {string} version
 * @property {[key: string, value: string][][]} recordings
 * @property {ProfileEvent[]} events
 * @property {number} mainEvent
 * @property {Thread[]} threads
 * @property {[name: string, module: number, kind: number, language?: number][]} functions
 * @property {string[]} modules
 * @property {string[]} files
 * @property {Mark[]} marks
 * @property {Gauge[]} gauges
 * @property {[gauge: number, time: number, value: number][]} readings
 * @property {Record<"samples" | "whole" | "named", number> &
 *   {noun: string, isWorrying: boolean, findings: Finding[]}} diagnosis
 *
 * @typedef {ReturnType<typeof unfold>} Profile
 */

/**
 * Node 0 is the root. The subtree of node N is the nodes from N up to `end[N]`.
 * @param {import("./columns.js").Columns} columns
 */
function unfoldTree({ nodes, sites }) {
  const count = nodes.size.length;
  const [func, end, parent] = [0, 1, 2].map(() => new Int32Array(count));
  for (let node = 0; node < count; node++) {
    func[node] = sites.func[nodes.place[node] >> 1];
    end[node] = node + nodes.size[node];
    let above = node - 1;
    while (above > 0 && end[above] <= node) above = parent[above];
    parent[node] = above;
  }
  return { count, func, end, parent, place: nodes.place };
}

/**
 * @param {Data} data
 * @param {import("./columns.js").Columns} columns
 */
function countSamples({ events }, { samples, rows }) {
  const count = samples.row.length;
  const countByEvent = new Int32Array(events.length);
  for (let i = 0; i < count; i++) countByEvent[rows.event[samples.row[i]]]++;
  return { count, countByEvent };
}

/**
 * @param {Data} data
 * @param {Float64Array} sampleTimes
 * @returns {Span}
 */
function wholeSpan({ marks, readings }, sampleTimes) {
  let [from, to] = [Infinity, -Infinity];
  const others = [
    ...marks.flatMap(({ time, duration }) => [time, time + duration]),
    ...readings.map(([, time]) => time),
  ];
  for (const times of [sampleTimes, Float64Array.from(others)]) {
    for (let i = 0; i < times.length; i++) {
      from = Math.min(from, times[i]);
      to = Math.max(to, times[i] + 1);
    }
  }
  return from < to ? [from, to] : [0, 1];
}

/**
 * @param {Data} data
 * @param {import("./columns.js").Columns} columns
 */
function unfold(data, columns) {
  const samples = { ...columns.samples, ...countSamples(data, columns) };
  /** @type {Func[]} */
  const functions = data.functions.map(([name, module, kind, language = 0]) => {
    const path = data.modules[module];
    return { name, path, module: baseName(path), kind, language };
  });
  const span = wholeSpan(data, samples.time);
  return { ...data, ...columns, functions, samples, span, nodes: unfoldTree(columns) };
}

/**
 * @param {string} base64
 * @returns {Uint8Array}
 */
function decodeBase64(base64) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {string} base64 */
export async function loadProfile(base64) {
  const packed = new Blob([decodeBase64(base64)]).stream();
  const stream = packed.pipeThrough(new window.DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = bytes.indexOf(0);
  const data = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  return unfold(data, readColumns(bytes.subarray(end + 1)));
}
