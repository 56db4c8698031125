// The profile that src/sink/export/html/data.c put in the page.
import { baseName } from "./format.js";

/** As in src/sink/export/frame_kind.h. */
export const Kind = { USER: 0, KERNEL: 1, JIT: 2, UNNAMED: 3, MARKER: 4, HEADING: 5 };
/** As `enum language` in src/model/frame.h. */
export const LANGUAGES = ["", "Python", "Java", "JavaScript"];
const HIDDEN_NAME = "[hidden]";

/**
 * Times are nanoseconds from the first sample.
 * @typedef {{name: string, unit: string, noun: string, samples: number, weight?: number,
 *   hasWaits?: boolean, countsSamples?: boolean, exponent?: number,
 *   isOfLeaks?: boolean, modes?: string | null}} ProfileEvent
 * @typedef {{pid: number, tid: number, name: string, comm: string, process: string}} Thread
 * @typedef {{time: number, duration: number, group: string, name: string, message: string}} Mark
 * @typedef {{category: string, name: string, description: string}} Gauge
 * @typedef {[gauge: number, time: number, value: number]} Reading
 * @typedef {{name: string, bareName: string, sourceName: string, path: string, module: string,
 *   kind: number, language: number}} Func
 * @typedef {[from: number, to: number]} Span
 *
 * @typedef {object} Finding
 * @property {string} title
 * @property {string} meaning
 * @property {string} fix
 * @property {string} command
 * @property {number | null} percent
 * @property {number} truncated
 * @property {number} unnamed
 * @property {boolean} takesSamples
 * @property {{path: string, samples: number}[]} binaries
 *
 * @typedef {object} Data
 * @property {string} title
 * @property {string} version
 * @property {[key: string, value: string][][]} recordings
 * @property {(string | null)[]} paths of the recordings; null if one was no file
 * @property {import("./command.js").CommandOption[]} filters that it was written with
 * @property {import("./command.js").CommandOption[]} settings its other options
 * @property {string} origin the time of the first sample, by the recording's clock
 * @property {boolean} isOriginShared whether `--time +0` is sure to be the same time
 * @property {Span} limits of any range, since a command with more would take in other samples
 * @property {number} duration
 * @property {number} grain a second if no time is more exact than that, or else 0
 * @property {{allocated: number, lastChange: number} | null} heap null unless `blocks` has all
 * @property {import("./comparison.js").Comparison} [comparison] if it is of two sides
 * @property {ProfileEvent[]} events
 * @property {number} mainEvent
 * @property {Thread[]} threads
 * @property {[name: string, module: number, kind: number, language?: number, bareName?: string,
 *   sourceName?: string][]} functions
 * @property {string[]} modules
 * @property {string[]} files
 * @property {Mark[]} marks
 * @property {Gauge[]} gauges
 * @property {Reading[]} readings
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
function wholeSpan({ marks, readings, grain }, sampleTimes) {
  let [from, to] = [Infinity, -Infinity];
  const others = [
    ...marks.flatMap(({ time, duration }) => [time, time + duration]),
    ...readings.map(([, time]) => time),
  ];
  for (const times of [sampleTimes, Float64Array.from(others)]) {
    for (let i = 0; i < times.length; i++) {
      from = Math.min(from, times[i] - grain / 2);
      to = Math.max(to, times[i] + (grain / 2 || 1));
    }
  }
  return from < to ? [from, to] : [0, 1];
}

/**
 * The last is the marker for a stack of which the page's own filter leaves nothing.
 * @param {Data} data
 * @returns {Func[]}
 */
function unfoldFunctions({ functions, modules }) {
  /** @type {Data["functions"]} */
  const all = [...functions, [HIDDEN_NAME, -1, Kind.MARKER]];
  return all.map(([name, module, kind, language = 0, bareName = name, sourceName = bareName]) => {
    const path = modules[module] || "";
    return { name, bareName, sourceName, path, module: baseName(path), kind, language };
  });
}

/**
 * @param {Data} data
 * @param {import("./columns.js").Columns} columns
 */
export function unfold(data, columns) {
  const samples = { ...columns.samples, ...countSamples(data, columns) };
  const functions = unfoldFunctions(data);
  return {
    ...{ ...data, ...columns, functions, samples },
    hiddenMarker: functions.findIndex(({ name, path }) => name === HIDDEN_NAME && !path),
    span: wholeSpan(data, samples.time),
    nodes: unfoldTree(columns),
  };
}

/**
 * Whether there is anything to see of an event. Blocks are live for a time even if none leaks.
 * @param {Profile} profile
 * @param {number} number
 */
export function isOffered({ events, heap }, number) {
  return number in events && Boolean(events[number].samples || (events[number].isOfLeaks && heap));
}

/**
 * Whether the page can tell what a range of time holds of an event.
 * @param {Profile} profile
 * @param {number} number
 */
export function hasTimes({ events, heap, samples }, number) {
  if (number in events && events[number].isOfLeaks) return heap !== null;
  return samples.countByEvent[number] > 0;
}
