// Adding up samples. Each of these is one pass over flat arrays, so they can follow a drag.
import { nameMatcher } from "./names.js";
import { Kind } from "./profile.js";
import { remember } from "./remember.js";

/**
 * @typedef {Record<"self" | "selfSamples" | "total" | "totalSamples", Float64Array>} Sums
 * @typedef {Record<"key" | keyof Sums, number>} Tally
 * @typedef {{functions: Uint8Array, nodes: Uint8Array}} Matches
 */

/**
 * @param {number} count
 * @returns {Sums}
 */
function emptySums(count) {
  const [self, selfSamples, total, totalSamples] = [0, 1, 2, 3].map(() => new Float64Array(count));
  return { self, selfSamples, total, totalSamples };
}

/**
 * The sums of each node, over the chosen samples.
 * @param {import("./profile.js").Profile} profile
 * @param {number} event
 * @param {Set<number> | null} threads
 * @param {import("./profile.js").Span | null} range
 */
export function sumNodes({ nodes, rows, samples, events }, event, threads, range) {
  const sums = emptySums(nodes.count);
  const { self, selfSamples, total, totalSamples } = sums;
  /** @type {(row: number, weight: number, count: number) => void} */
  const add = (row, weight, count) => {
    if (rows.event[row] !== event || (threads && !threads.has(rows.thread[row]))) return;
    self[rows.node[row]] += weight;
    selfSamples[rows.node[row]] += count;
  };
  if (range) {
    const [from, to] = range;
    const { time, weight, row } = samples;
    const { hasWaits } = events[event];
    // A trace counts every instruction as a sample, and has one on the timeline for many.
    const isCounted = events[event].weight === events[event].samples;
    for (let i = 0; i < samples.count; i++) {
      // A wait is sampled as it ends, and counts for as much of it as is in the range.
      const inside = hasWaits ? Math.min(time[i], to) - Math.max(time[i] - weight[i], from) : 0;
      if (inside > 0) add(row[i], inside, 1);
      else if (!hasWaits && time[i] >= from && time[i] <= to)
        add(row[i], weight[i], isCounted ? weight[i] : 1);
    }
  } else {
    for (let row = 0; row < rows.node.length; row++) add(row, rows.weight[row], rows.samples[row]);
  }
  total.set(self);
  totalSamples.set(selfSamples);
  for (let node = nodes.count - 1; node > 0; node--) {
    total[nodes.parent[node]] += total[node];
    totalSamples[nodes.parent[node]] += totalSamples[node];
  }
  return sums;
}

/**
 * Adds up nodes by a key. A sample counts once towards a total, however deep the recursion.
 * @param {import("./main.js").View} view
 * @param {number} keyCount
 * @param {(node: number) => number} keyOf -1 leaves the node out
 * @returns {Tally[]} heaviest first
 */
function tally({ profile: { nodes }, sums }, keyCount, keyOf) {
  const { self, selfSamples, total, totalSamples } = emptySums(keyCount);
  const countedUpTo = new Int32Array(keyCount);
  const keys = [];
  for (
    let node = 0;
    node < nodes.count;
    node = sums.totalSamples[node] ? node + 1 : nodes.end[node]
  ) {
    const key = sums.totalSamples[node] ? keyOf(node) : -1;
    if (key < 0) continue;
    self[key] += sums.self[node];
    selfSamples[key] += sums.selfSamples[node];
    if (node < countedUpTo[key]) continue;
    if (!countedUpTo[key]) keys.push(key);
    total[key] += sums.total[node];
    totalSamples[key] += sums.totalSamples[node];
    countedUpTo[key] = nodes.end[node];
  }
  const tallies = keys.map((key) => ({
    key,
    self: self[key],
    selfSamples: selfSamples[key],
    total: total[key],
    totalSamples: totalSamples[key],
  }));
  return tallies.sort((a, b) => b.total - a.total);
}

/** @param {import("./main.js").View} view */
export function tallyFunctions(view) {
  const { functions, nodes } = view.profile;
  return remember("functions", [view.sums], () =>
    tally(view, functions.length, (node) => nodes.func[node])
  );
}

/**
 * The functions that `unspool report` lists: no commands, and no markers that only have callees.
 * @param {import("./main.js").View} view
 */
export function tallyCode(view) {
  const { functions } = view.profile;
  return tallyFunctions(view).filter(
    (row) => functions[row.key].kind < Kind.MARKER || row.selfSamples
  );
}

/**
 * @param {import("./main.js").View} view
 * @param {number} wanted a function
 */
export function tallyAround(view, wanted) {
  const { functions, sites } = view.profile;
  const { func, parent, place } = view.profile.nodes;
  /** @param {number} node */
  const callerOf = (node) => (node ? func[parent[node]] : -1);
  return {
    callers: tally(view, functions.length, (node) => (func[node] === wanted ? callerOf(node) : -1)),
    callees: tally(view, functions.length, (node) => (callerOf(node) === wanted ? func[node] : -1)),
    sites: tally(view, sites.func.length, (node) =>
      func[node] === wanted ? place[node] >> 1 : -1
    ),
  };
}

/**
 * The functions that match a query, and the nodes that have one of them on their stack.
 * @param {import("./profile.js").Profile} profile
 * @param {string} query
 * @returns {Matches}
 */
export function findMatches({ functions, nodes }, query) {
  const matches = nameMatcher(query);
  const found = Uint8Array.from(functions, (func) => Number(matches(func.name)));
  found[nodes.func[0]] = 0;
  const below = new Uint8Array(nodes.count);
  for (let node = 1; node < nodes.count; node++) {
    below[node] = found[nodes.func[node]] | below[nodes.parent[node]];
  }
  return { functions: found, nodes: below };
}

/**
 * @param {Matches} matches
 * @param {Sums} sums
 */
export function matchedWeight(matches, sums) {
  let weight = 0;
  for (let node = 0; node < sums.self.length; node++)
    weight += matches.nodes[node] * sums.self[node];
  return weight;
}
