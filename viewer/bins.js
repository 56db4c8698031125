// The weight of one event's samples over a span of time, thread by thread.
import { Kind } from "./profile.js";

/** In pixels. Sparse samples get the wider bins. */
const LEAST_BIN_WIDTH = 2;
const MOST_BIN_WIDTH = 6;
/** Samples are stacked by the kind of their function, on top of those that match the search. */
export const LAYER_KINDS = [Kind.USER, Kind.JIT, Kind.UNNAMED, Kind.KERNEL];

/**
 * The samples of one event, sorted by thread. Those of thread N start at `starts[N]`.
 * @param {import("./profile.js").Profile} profile
 * @param {number} event
 */
function sortByThread({ samples, rows, threads }, event) {
  const rowThreads = rows.thread.map((thread, row) =>
    rows.event[row] === event ? thread : threads.length
  );
  const starts = new Int32Array(threads.length + 2);
  for (let i = 0; i < samples.count; i++) starts[rowThreads[samples.row[i]] + 1]++;
  for (let thread = 1; thread < starts.length; thread++) starts[thread] += starts[thread - 1];
  const next = starts.slice();
  const order = new Int32Array(samples.count);
  for (let i = 0; i < samples.count; i++) order[next[rowThreads[samples.row[i]]]++] = i;
  return { order, starts };
}

/**
 * Adds `weight` evenly from `first` to `last`, where bin N reaches from N to N + 1.
 * @param {Float64Array} bins
 * @param {number} first
 * @param {number} last
 * @param {number} weight
 */
function spread(bins, first, last, weight) {
  const density = weight / (last - first);
  const end = Math.min(last, bins.length);
  for (let bin = Math.max(Math.floor(first), 0); bin < end; bin++) {
    bins[bin] += density * (Math.min(bin + 1, last) - Math.max(bin, first));
  }
}

export class Bins {
  /**
   * @param {import("./main.js").View} view
   * @param {number} width
   */
  constructor({ profile, event, eventNumber, window }, width) {
    this.profile = profile;
    this.isOfTime = event.unit === "nanoseconds";
    this.sorted = sortByThread(profile, eventNumber);
    const [from, to] = window;
    const shown =
      (profile.samples.countByEvent[eventNumber] * (to - from)) /
      (profile.span[1] - profile.span[0]);
    this.count = Math.ceil(width / (shown > 4 * width ? LEAST_BIN_WIDTH : MOST_BIN_WIDTH));
    this.from = from;
    this.perNanosecond = this.count / (to - from);
    /** All threads have one scale, so that they can be compared. */
    this.threadPeak = 0;
    /** Whether each thread has a sample in the window. */
    this.isSeen = new Uint8Array(profile.threads.length);
    const bins = new Float64Array(this.count);
    const oneLayer = new Uint8Array(profile.rows.node.length);
    for (const thread of profile.threads.keys()) {
      this.addThread(thread, [bins.fill(0)], oneLayer);
      const peak = Math.max(...bins);
      this.threadPeak = Math.max(this.threadPeak, peak);
      this.isSeen[thread] = Number(peak > 0);
    }
  }

  /**
   * A sample of time covers the time before it, which for a wait may be long. None covers less
   * than a bin, or the regular beat of the samples would show as ripples. One with a coarse
   * time covers a cell around that.
   * @param {number} thread
   * @param {Float64Array[]} layers
   * @param {Uint8Array} rowLayers
   */
  addThread(thread, layers, rowLayers) {
    const { time, weight, row } = this.profile.samples;
    const { from, perNanosecond, isOfTime, count } = this;
    const { order, starts } = this.sorted;
    const reach = (this.profile.grain / 2) * perNanosecond;
    for (let at = starts[thread]; at < starts[thread + 1]; at++) {
      const i = order[at];
      const last = (time[i] - from) * perNanosecond;
      const length = isOfTime ? weight[i] * perNanosecond : 0;
      const layer = layers[rowLayers[row[i]]];
      if (reach > 0.5) spread(layer, last - reach, last + reach, weight[i]);
      else if (length > 1) spread(layer, last - length, last, weight[i]);
      else if (last >= 0 && last <= count) {
        const first = Math.min(Math.max(last - 0.5, 0), count - 1);
        const bin = Math.floor(first);
        layer[bin] += weight[i] * (bin + 1 - first);
        if (first > bin) layer[bin + 1] += weight[i] * (first - bin);
      }
    }
  }

  /**
   * The top of each layer in each bin.
   * @param {number[]} threads
   * @param {Uint8Array} rowLayers
   */
  stack(threads, rowLayers) {
    const layers = [0, ...LAYER_KINDS].map(() => new Float64Array(this.count));
    for (const thread of threads) this.addThread(thread, layers, rowLayers);
    for (let layer = 1; layer < layers.length; layer++) {
      layers[layer - 1].forEach((height, bin) => (layers[layer][bin] += height));
    }
    return layers;
  }
}

/** @param {import("./main.js").View} view */
export function layersOfRows({ profile: { rows, nodes, functions }, matches }) {
  const layers = new Uint8Array(rows.node.length);
  const byFunction = functions.map(({ kind }) => Math.max(LAYER_KINDS.indexOf(kind), 0) + 1);
  rows.node.forEach((node, row) => {
    layers[row] = matches && matches.nodes[node] ? 0 : byFunction[nodes.func[node]];
  });
  return layers;
}
