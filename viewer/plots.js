// Drawing the timeline's tracks, for one event, span of time and width.
import { element, freshContext } from "./dom.js";
import { Kind } from "./profile.js";

export const TRACK_ROW = 26;
const PLOT_HEIGHT = TRACK_ROW - 3;
const LEAST_BIN_WIDTH = 2;
const MOST_BIN_WIDTH = 6;
/** Samples are stacked by the kind of their function, on top of those that match the search. */
const LAYER_KINDS = [Kind.USER, Kind.JIT, Kind.UNNAMED, Kind.KERNEL];

export class Plots {
  /**
   * @param {import("./main.js").View} view
   * @param {number} width
   */
  constructor(view, width) {
    this.view = view;
    this.width = width;
    /** @type {Map<import("./tracks.js").Track, HTMLCanvasElement>} */
    this.drawn = new Map();
    const { samples, rows, threads } = view.profile;
    const [from, to] = view.window;
    /** @type {number[][]} */
    this.samplesByThread = threads.map(() => []);
    let count = 0;
    for (let i = 0; i < samples.count; i++) {
      const isShown = samples.time[i] >= from && samples.time[i] <= to;
      if (!isShown || rows.event[samples.row[i]] !== view.eventNumber) continue;
      this.samplesByThread[rows.thread[samples.row[i]]].push(i);
      count++;
    }
    const binWidth = count > 4 * width ? LEAST_BIN_WIDTH : MOST_BIN_WIDTH;
    this.bins = Math.ceil(width / binWidth) + 1;
    // All threads have one scale, so that they can be compared.
    this.threadPeak = 0;
    this.samplesByThread.forEach((own, thread) => {
      if (own.length)
        this.threadPeak = Math.max(this.threadPeak, ...this.stack([thread], false)[0]);
    });
  }

  /** @param {number} time */
  xOf(time) {
    const [from, to] = this.view.window;
    return ((time - from) / (to - from)) * this.width;
  }

  /**
   * The top of each layer at each bin. A sample is shared between its two nearest bins, or its
   * regular beat would show as ripples.
   * @param {number[]} threads
   * @param {boolean} hasLayers
   */
  stack(threads, hasLayers) {
    const { profile, matches } = this.view;
    const { samples, rows, nodes, functions } = profile;
    const layerCount = hasLayers ? LAYER_KINDS.length + 1 : 1;
    const layers = Array.from({ length: layerCount }, () => new Float64Array(this.bins + 1));
    const layerOfKind = Object.values(Kind).map(
      (kind) => Math.max(LAYER_KINDS.indexOf(kind), 0) + 1
    );
    const binsPerPixel = (this.bins - 1) / this.width;
    for (const thread of threads) {
      for (const i of this.samplesByThread[thread]) {
        const node = rows.node[samples.row[i]];
        const isLowest = !hasLayers || (matches && matches.nodes[node]);
        const layer = layers[isLowest ? 0 : layerOfKind[functions[nodes.func[node]].kind]];
        const at = this.xOf(samples.time[i]) * binsPerPixel;
        const bin = Math.floor(at);
        layer[bin] += samples.weight[i] * (1 - (at - bin));
        layer[bin + 1] += samples.weight[i] * (at - bin);
      }
    }
    // The bins at the two ends get samples from one side only.
    for (const layer of layers) for (const end of [0, this.bins - 1]) layer[end] *= 2;
    layers.reduce((below, layer) => {
      below.forEach((height, bin) => (layer[bin] += height));
      return layer;
    });
    return layers;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number[]} threads
   */
  paintSamples(context, threads) {
    const { palette, matches } = this.view;
    const layers = this.stack(threads, true);
    const peak = Math.max(this.threadPeak, ...layers[layers.length - 1]);
    for (let layer = layers.length; layer--; ) {
      context.beginPath();
      context.moveTo(0, PLOT_HEIGHT);
      layers[layer].forEach((weight, bin) => {
        context.lineTo((bin * this.width) / (this.bins - 1), PLOT_HEIGHT * (1 - weight / peak));
      });
      context.lineTo(this.width, PLOT_HEIGHT);
      const color = layer ? palette.ofKind(LAYER_KINDS[layer - 1], false, 0.3, 1.6) : palette.match;
      context.fillStyle = matches && layer ? palette.ofKind(Kind.UNNAMED) : color;
      context.fill();
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {import("./profile.js").Mark[]} marks
   */
  paintMarks(context, marks) {
    const { palette } = this.view;
    context.font = `10.5px ${palette.font}`;
    for (const { time, duration, name } of marks) {
      const x = Math.max(this.xOf(time), -1);
      const width = Math.min(this.xOf(time + duration), this.width) - x;
      if (width < 0) continue;
      context.fillStyle = palette.ofKind(Kind.USER, false, 1.1, 0.5);
      context.fillRect(x, 4, width, PLOT_HEIGHT - 7);
      context.fillStyle = palette.ofKind(Kind.USER, false, 1.1, 5);
      context.fillRect(x, 4, 1.5, PLOT_HEIGHT - 7);
      context.fillStyle = palette.text;
      if (width > 30 && context.measureText(name).width < width - 8)
        context.fillText(name, x + 5, 15.5);
    }
  }

  /**
   * A reading holds until the next one.
   * @param {CanvasRenderingContext2D} context
   * @param {import("./tracks.js").Track["readings"]} readings
   */
  paintReadings(context, readings) {
    const least = readings.reduce((value, reading) => Math.min(value, reading[2]), 0);
    const most = readings.reduce((value, reading) => Math.max(value, reading[2]), 0);
    let y = PLOT_HEIGHT;
    for (const [, time, value] of readings) {
      context.lineTo(this.xOf(time), y);
      y = PLOT_HEIGHT - 1 - ((PLOT_HEIGHT - 3) * (value - least)) / (most - least || 1);
      context.lineTo(this.xOf(time), y);
    }
    context.lineTo(this.width, y);
    context.strokeStyle = this.view.palette.ofKind(Kind.JIT, false, 1.6, 5);
    context.stroke();
    context.lineTo(this.width, PLOT_HEIGHT);
    context.fillStyle = this.view.palette.ofKind(Kind.JIT, true, 1.6);
    context.globalCompositeOperation = "destination-over";
    context.fill();
  }

  /** @param {import("./tracks.js").Track} track */
  canvasOf(track) {
    const known = this.drawn.get(track);
    if (known) return known;
    const canvas = element("canvas", "");
    const context = freshContext(canvas, this.width, PLOT_HEIGHT);
    if (track.threads.length) this.paintSamples(context, track.threads);
    if (track.readings.length) this.paintReadings(context, track.readings);
    this.paintMarks(context, track.marks);
    this.drawn.set(track, canvas);
    return canvas;
  }
}
