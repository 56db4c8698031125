// The comparison that src/sink/diff/html.c put in the page. It is shown as a profile whose events
// are the ways to size its frames, and each of whose nodes has a change.
import { Kind, unfold } from "./profile.js";

/**
 * The weights are sums over runs, and the texts are those of `unspool diff`.
 * @typedef {[weightBefore: number, weightAfter: number, before: string, after: string,
 *   change: string, mark: "" | "*" | "!", tint: number, interval?: string]} Change
 * @typedef {{func: number, path: string, self: Change, total?: Change}} ChangedFunction
 *
 * @typedef {object} Comparison
 * @property {string} title
 * @property {string} version
 * @property {import("./command.js").CommandOption[]} filters
 * @property {import("./command.js").CommandOption[]} settings
 * @property {string} verdict "" unless there is a limit
 * @property {boolean} hasFailed
 * @property {string[]} sides
 * @property {string} notes
 * @property {string} markMeaning "" if nothing is known of the noise
 * @property {boolean} isOfShares
 * @property {boolean} isOfRuns
 * @property {number} scale what a weight after is divided by, to be like one before
 * @property {number} minPercent smaller functions are not listed
 * @property {string[]} names the root's number comes after theirs
 * @property {ChangedFunction[]} listed in the command's order
 * @property {[func: number, depth: number, total: Change][]} nodes depth first
 */

const SIZINGS = ["Width: both sides", "Width: before", "Width: after"];
/** Paths were judged as they are, so the tree cannot be reshaped. */
export const WHILE_COMPARING = { invert: false, start: -1, focus: [], ignore: [], hide: [] };

/**
 * The size of each node's subtree, and its own weight for each of SIZINGS.
 * @param {Comparison} comparison
 */
function measureNodes({ nodes, scale }) {
  const size = new Int32Array(nodes.length).fill(1);
  const [before, after] = [0, 1].map((side) => nodes.map(([, , total]) => Number(total[side])));
  /** @type {number[]} */
  const path = [];
  const parents = nodes.map(([, depth], node) => {
    path[depth] = node;
    return path[depth - 1];
  });
  for (let node = nodes.length - 1; node > 0; node--) {
    size[parents[node]] += size[node];
    before[parents[node]] -= nodes[node][2][0];
    after[parents[node]] -= nodes[node][2][1];
  }
  const both = before.map((weight, node) => weight + after[node] / scale);
  return { size, weights: [both, before, after] };
}

/**
 * Each node is a site of its own, and has a row for each event.
 * @param {Comparison} comparison
 * @returns {import("./columns.js").Columns}
 */
function columnsOf(comparison) {
  const { size, weights } = measureNodes(comparison);
  const count = size.length;
  const weight = Float64Array.from(weights.flat(), (each) => Math.max(each, 0));
  const [none, unknown] = [new Float64Array(), size.map(() => -1)];
  return {
    sites: { func: size.map((_, i) => comparison.nodes[i][0]), file: unknown, line: unknown },
    nodes: { place: size.map((_, node) => 2 * node), size },
    rows: {
      event: Int32Array.from(weight, (_, row) => Math.floor(row / count)),
      thread: new Int32Array(weight.length),
      node: Int32Array.from(weight, (_, row) => row % count),
      ...{ samples: weight, weight },
    },
    samples: { time: none, weight: none, row: new Int32Array() },
    blocks: { sample: none, count: none, lifetime: none },
  };
}

/** @param {Comparison} comparison */
export function unfoldComparison(comparison) {
  const { title, version, filters, settings, names, listed } = comparison;
  /** @type {import("./profile.js").Data["functions"]} */
  const functions = names.map((name) => [name, -1, Kind.USER]);
  listed.forEach(({ func }, module) => (functions[func][1] = module));
  /** @type {import("./profile.js").Data} */
  const data = {
    ...{ title, version, filters, settings, comparison },
    functions: [...functions, ["all", -1, Kind.HEADING]],
    modules: listed.map(({ path }) => path),
    events: SIZINGS.map((name) => ({ name, unit: "count", noun: "sample", samples: 1 })),
    mainEvent: 0,
    limits: [0, 0],
    threads: [{ pid: -1, tid: -1, name: "", comm: "", process: "" }],
    ...{ recordings: [], paths: [], files: [], marks: [], gauges: [], readings: [] },
    ...{ origin: "0", isOriginShared: false, duration: 0, grain: 0, heap: null },
    diagnosis: { noun: "", samples: 0, whole: 0, named: 0, isWorrying: false, findings: [] },
  };
  return unfold(data, columnsOf(comparison));
}
