// What the rows of the timeline are.
import { counted } from "./format.js";

/** More rows than this start out folded. */
const MOST_UNFOLDED = 12;

/**
 * @typedef {object} Track
 * @property {string} name
 * @property {string} note
 * @property {number} id its number in the state; -1 if it cannot be chosen
 * @property {Track[]} children
 * @property {boolean} isOpen
 * @property {boolean} isChild
 * @property {number[]} threads whose samples it shows
 * @property {import("./profile.js").Mark[]} marks
 * @property {[gauge: number, time: number, value: number][]} readings
 */

/**
 * @param {string} name
 * @param {Partial<Track>} rest
 * @returns {Track}
 */
function newTrack(name, rest) {
  const empty = { children: [], threads: [], marks: [], readings: [] };
  return { name, note: "", id: -1, isOpen: false, isChild: false, ...empty, ...rest };
}

/**
 * @template Item, Key
 * @param {Item[]} items
 * @param {(item: Item) => Key} keyOf
 */
function groupBy(items, keyOf) {
  /** @type {Map<Key, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return [...groups];
}

/**
 * A track that holds others; or the only one.
 * @param {string} name
 * @param {Track[]} children
 * @param {Partial<Track>} rest
 */
function folder(name, children, rest) {
  if (children.length === 1) return children[0];
  for (const child of children) child.isChild = true;
  return newTrack(name, { children, ...rest });
}

/**
 * The threads that a track's number stands for. Past the threads themselves, a number stands for
 * all that have the same process name as one of them, which keeps the URL short.
 * @param {import("./profile.js").Profile} profile
 * @param {number} id
 */
export function threadsOfTrack({ threads }, id) {
  if (id in threads) return [id];
  const model = threads[id - threads.length];
  return model ? [...threads.keys()].filter((each) => threads[each].process === model.process) : [];
}

/**
 * Busiest first, by the name of their process.
 * @param {import("./profile.js").Profile} profile
 * @param {number} event
 */
function threadTracks({ threads, rows }, event) {
  const weights = new Float64Array(threads.length).fill(-1);
  rows.thread.forEach((thread, row) => {
    if (rows.event[row] === event)
      weights[thread] = Math.max(weights[thread], 0) + rows.weight[row];
  });
  /** @param {Track} track */
  const weightOf = (track) => track.threads.reduce((sum, thread) => sum + weights[thread], 0);
  const sampled = [...threads.keys()]
    .filter((id) => weights[id] >= 0)
    .sort((a, b) => weights[b] - weights[a]);
  const tracks = groupBy(sampled, (id) => threads[id].process).map(([process, ids]) => {
    const children = ids.map((id) => {
      const { name, tid } = threads[id];
      return newTrack(name, { id, note: tid < 0 ? "" : String(tid), threads: [id] });
    });
    const note = counted(ids.length, "thread");
    const isOpen = sampled.length <= MOST_UNFOLDED;
    return folder(process, children, { id: threads.length + ids[0], note, threads: ids, isOpen });
  });
  tracks.sort((a, b) => weightOf(b) - weightOf(a));
  const all = newTrack("All", { note: counted(sampled.length, "thread"), threads: sampled });
  return tracks.length > 1 ? [all, ...tracks] : tracks;
}

/** @param {import("./profile.js").Profile} profile */
function markTracks({ marks }) {
  return groupBy(marks, (mark) => mark.group).map(([group, inGroup]) => {
    const children = groupBy(inGroup, (mark) => mark.name).map(([name, named]) =>
      newTrack(name, { note: counted(named.length, "mark"), marks: named })
    );
    return folder(group || "Marks", children, {
      note: counted(inGroup.length, "mark"),
      marks: inGroup,
    });
  });
}

/** @param {import("./profile.js").Profile} profile */
function gaugeTracks({ gauges, readings }) {
  const byGauge = groupBy(readings, (reading) => reading[0]);
  return groupBy(byGauge, ([gauge]) => gauges[gauge].category).map(([category, inCategory]) => {
    const children = inCategory.map(([gauge, ofGauge]) =>
      newTrack(gauges[gauge].name, {
        note: inCategory.length > 1 ? "" : category,
        readings: ofGauge,
      })
    );
    const isOpen = byGauge.length <= MOST_UNFOLDED;
    return folder(category, children, { note: counted(children.length, "counter"), isOpen });
  });
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {number} event
 */
export function listTracks(profile, event) {
  return [...threadTracks(profile, event), ...markTracks(profile), ...gaugeTracks(profile)];
}
