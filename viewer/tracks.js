// What the rows of the timeline are.
import { scaleOf } from "./counters.js";
import { counted, formatCount, formatMoment, formatValue } from "./format.js";
import { groupBy } from "./groups.js";

/** More rows than this start out folded. */
const MOST_UNFOLDED = 12;

/**
 * @typedef {object} Track
 * @property {string} name
 * @property {string} note
 * @property {string} about more, for whoever points at it
 * @property {string} scale of a counter
 * @property {number} id its number in the state; -1 if it cannot be chosen
 * @property {Track[]} children
 * @property {boolean} isOpen
 * @property {Track | null} parent
 * @property {number[]} threads whose samples it shows
 * @property {import("./profile.js").Mark[]} marks
 * @property {import("./profile.js").Reading[]} readings
 */

/**
 * @param {string} name
 * @param {Partial<Track>} rest
 * @returns {Track}
 */
function newTrack(name, rest) {
  const blank = { note: "", about: "", scale: "" };
  const empty = { children: [], threads: [], marks: [], readings: [] };
  return { name, id: -1, isOpen: false, parent: null, ...blank, ...empty, ...rest };
}

/**
 * A track that holds others; or the only one.
 * @param {string} name
 * @param {Track[]} children
 * @param {Partial<Track>} rest
 */
function folder(name, children, rest) {
  if (children.length === 1) return children[0];
  const parent = newTrack(name, { children, ...rest });
  for (const child of children) child.parent = parent;
  return parent;
}

/**
 * The threads that a track's number stands for. Past the threads themselves, a number stands for
 * all whose process has the same name as that of one of them, and past those for all of the very
 * same process. That keeps the URL short.
 * @param {import("./profile.js").Profile} profile
 * @param {number} id
 */
export function threadsOfTrack({ threads }, id) {
  if (id in threads) return [id];
  const [model, level] = [threads[id % threads.length], Math.floor(id / threads.length)];
  if (!model || level > 2) return [];
  return [...threads.keys()].filter((each) => {
    const { process, pid } = threads[each];
    return process === model.process && (level === 1 || pid === model.pid);
  });
}

/**
 * The threads that have samples, with the times of their first and last. They are in order of the
 * first, and then busiest first.
 * @param {import("./profile.js").Profile} profile
 * @param {number} event
 */
function sampledThreads({ threads, rows, samples }, event) {
  const runs = threads.map((thread, id) => ({ ...thread, id, weight: -1, from: 0, to: -1 }));
  rows.thread.forEach((id, row) => {
    if (rows.event[row] === event)
      runs[id].weight = Math.max(runs[id].weight, 0) + rows.weight[row];
  });
  for (let i = 0; i < samples.count; i++) {
    if (rows.event[samples.row[i]] !== event) continue;
    const [run, time] = [runs[rows.thread[samples.row[i]]], samples.time[i]];
    run.from = run.to < 0 ? time : Math.min(run.from, time);
    run.to = Math.max(run.to, time);
  }
  return runs
    .filter((run) => run.weight >= 0)
    .sort((a, b) => a.from - b.from || b.weight - a.weight);
}

/** @typedef {ReturnType<typeof sampledThreads>[number]} ThreadRun */

/**
 * What the tracks of one thread and of many have in common.
 * @param {ThreadRun[]} runs
 */
function trackOfRuns(runs) {
  const [{ pid, from }] = runs;
  const to = runs.reduce((last, run) => Math.max(last, run.to), -1);
  const about = [
    pid >= 0 && runs.every((run) => run.pid === pid) ? `process ${pid}` : "",
    to >= 0 ? `sampled from ${formatMoment(from, 1e6)} to ${formatMoment(to, 1e6)}` : "",
  ];
  return { about: about.filter(Boolean).join(", "), threads: runs.map(({ id }) => id) };
}

/**
 * Threads are in their process, and the processes of one name together.
 * @param {import("./profile.js").Profile} profile
 * @param {number} event
 */
function threadTracks(profile, event) {
  const all = sampledThreads(profile, event);
  const byName = groupBy(all, (run) => run.process);
  /** @type {(runs: ThreadRun[], level: number, note: string, children: Track[]) => Track} */
  const holder = (runs, level, note, children) => {
    const id = level * profile.threads.length + runs[0].id;
    // A shell's children before they exec, say, would push all else out of sight.
    const isOpen = all.length <= MOST_UNFOLDED && (level === 2 || byName.length === 1);
    return folder(runs[0].process, children, { ...trackOfRuns(runs), id, note, isOpen });
  };
  /** @param {ThreadRun} run */
  const threadTrack = (run) =>
    newTrack(run.name, {
      ...trackOfRuns([run]),
      id: run.id,
      note: run.tid < 0 ? "" : `${run.tid}`,
    });
  const tracks = byName.map(([, named]) => {
    const byProcess = groupBy(named, (run) => run.pid);
    const processes = byProcess.map(([pid, runs]) => {
      const note = byProcess.length > 1 ? `pid ${pid}` : counted(runs.length, "thread");
      return holder(runs, 2, note, runs.map(threadTrack));
    });
    return holder(named, 1, `${formatCount(processes.length)} processes`, processes);
  });
  if (tracks.length < 2) return tracks;
  return [newTrack("All", { ...trackOfRuns(all), note: counted(all.length, "thread") }), ...tracks];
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
        scale: scaleOf(ofGauge).map(formatValue).join(" to "),
        about: "Click to choose the time up to its peak",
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

/**
 * Depth first.
 * @param {Track[]} tracks
 * @param {(track: Track) => boolean} goesInto
 * @returns {Track[]}
 */
export function flatTracks(tracks, goesInto) {
  return tracks.flatMap((track) => [
    track,
    ...(goesInto(track) ? flatTracks(track.children, goesInto) : []),
  ]);
}
