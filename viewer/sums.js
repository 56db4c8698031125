// Adding up samples. Each of these is one pass over flat arrays, so they can follow a drag.
import { plantTree } from "./branches.js";
import { stacksWith } from "./frame_filters.js";
import { Kind } from "./profile.js";
import { remember } from "./remember.js";
import { nameMatcher } from "./search.js";

/**
 * @typedef {Record<"self" | "selfSamples" | "total" | "totalSamples", Float64Array>} Sums
 * @typedef {Record<"key" | keyof Sums, number>} Tally
 * @typedef {{functions: Uint8Array, nodes: Uint8Array, isValid: boolean}} Matches
 * @typedef {(row: number, weight: number, count: number) => void} RowAdder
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
 * Fills in the totals.
 * @param {import("./profile.js").Profile["nodes"]} nodes
 * @param {Sums} sums
 */
function addUpwards({ count, parent }, sums) {
  const { total, totalSamples } = sums;
  total.set(sums.self);
  totalSamples.set(sums.selfSamples);
  for (let node = count - 1; node > 0; node--) {
    total[parent[node]] += total[node];
    totalSamples[parent[node]] += totalSamples[node];
  }
  return sums;
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {import("./profile.js").ProfileEvent} event
 * @param {import("./profile.js").Span} range
 * @param {RowAdder} add
 */
function addRange({ samples, blocks }, event, [from, to], add) {
  const { time, weight, row } = samples;
  const { hasWaits } = event;
  // A trace counts every instruction as a sample, and has one on the timeline for many.
  const isCounted = event.weight === event.samples;
  for (let i = 0, block = 0; i < samples.count; i++) {
    const isBlock = block < blocks.sample.length && blocks.sample[block] === i;
    const count = isBlock ? blocks.count[block++] : isCounted ? weight[i] : 1;
    // A wait is sampled as it ends, and counts for as much of it as is in the range.
    const inside = hasWaits ? Math.min(time[i], to) - Math.max(time[i] - weight[i], from) : 0;
    if (inside > 0) add(row[i], inside, 1);
    else if (!hasWaits && time[i] >= from && time[i] <= to) add(row[i], weight[i], count);
  }
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {number} now
 * @param {RowAdder} add
 */
function addLiveBlocks({ samples: { time, weight, row }, blocks }, now, add) {
  blocks.sample.forEach((i, block) => {
    const lifetime = blocks.lifetime[block];
    if (time[i] <= now && (lifetime < 0 || now < time[i] + lifetime))
      add(row[i], weight[i], blocks.count[block]);
  });
}

/**
 * The sums of each node, over the chosen samples. The leaks of a range are the blocks that were
 * live at its end.
 * @param {import("./profile.js").Profile} profile
 * @param {number} event
 * @param {Set<number> | null} threads
 * @param {import("./profile.js").Span | null} range
 */
export function sumNodes(profile, event, threads, range) {
  const { nodes, rows, events, heap } = profile;
  const sums = emptySums(nodes.count);
  /** @type {(wanted: number) => RowAdder} */
  const adderOf = (wanted) => (row, weight, count) => {
    if (rows.event[row] !== wanted || (threads && !threads.has(rows.thread[row]))) return;
    sums.self[rows.node[row]] += weight;
    sums.selfSamples[rows.node[row]] += count;
  };
  const add = adderOf(event);
  if (range && !events[event].isOfLeaks) addRange(profile, events[event], range, add);
  else if (range && heap && range[1] < heap.lastChange)
    addLiveBlocks(profile, range[1], adderOf(heap.allocated));
  else rows.weight.forEach((weight, row) => add(row, weight, rows.samples[row]));
  return addUpwards(nodes, sums);
}

/**
 * The same of just the samples that match.
 * @param {import("./main.js").View} view
 * @param {Matches} matches
 */
export function sumsOfMatches({ profile: { nodes }, sums }, matches) {
  const [self, selfSamples] = [sums.self, sums.selfSamples].map((own) =>
    own.map((amount, node) => amount * matches.nodes[node])
  );
  return addUpwards(nodes, { ...emptySums(nodes.count), self, selfSamples });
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
 * Callers and callees are the first level of the function's graphs, as in `unspool report`. So in
 * recursion a sample counts once: for the caller of the innermost call, and the callee of the
 * outermost.
 * @param {import("./main.js").View} view
 * @param {number} wanted a function
 */
export function tallyAround(view, wanted) {
  const { profile, sums } = view;
  const { func, place } = profile.nodes;
  const [callers, callees] = [true, false].map((isInverted) =>
    plantTree(profile, sums, isInverted, wanted)
      .children.flatMap((branch) => branch.children)
      .filter((branch) => profile.functions[branch.func].kind !== Kind.HEADING)
      .map((branch) => /** @type {[number, number]} */ ([branch.func, branch.total]))
  );
  const sites = tally(view, profile.sites.func.length, (node) =>
    func[node] === wanted ? place[node] >> 1 : -1
  );
  return { callers, callees, sites };
}

/**
 * The functions that match a query, and the nodes that have one of them on their stack.
 * @param {import("./profile.js").Profile} profile
 * @param {string} query
 * @returns {Matches | null}
 */
export function findMatches({ functions, nodes }, query) {
  const matcher = nameMatcher(query);
  if (!matcher) return null;
  const found = Uint8Array.from(functions, (func) => Number(matcher.test(func.name)));
  found[nodes.func[0]] = 0;
  return { functions: found, nodes: stacksWith(nodes, found), isValid: matcher.isValid };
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
