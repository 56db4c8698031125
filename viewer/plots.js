// Drawing the timeline's tracks, for one event, span of time and width.
import { LAYER_KINDS, layersOfRows } from "./bins.js";
import { scaleOf } from "./counters.js";
import { element, freshContext } from "./dom.js";
import { Kind } from "./profile.js";

export const TRACK_ROW = 26;
const PLOT_HEIGHT = TRACK_ROW - 3;
/** However few they are beside the peak, samples never look like none. */
const LEAST_HEIGHT = 2;

export class Plots {
  /**
   * @param {import("./main.js").View} view
   * @param {number} width
   * @param {import("./bins.js").Bins} bins
   */
  constructor(view, width, bins) {
    this.bins = bins;
    this.rowLayers = layersOfRows(view);
    this.view = view;
    this.width = width;
    /** @type {Map<import("./tracks.js").Track, HTMLCanvasElement>} */
    this.drawn = new Map();
  }

  /** @param {number} time */
  xOf(time) {
    const [from, to] = this.view.window;
    return ((time - from) / (to - from)) * this.width;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number[]} threads
   */
  paintSamples(context, threads) {
    const { palette, matches } = this.view;
    const layers = this.bins.stack(threads, this.rowLayers);
    const totals = layers[layers.length - 1];
    const peak = Math.max(this.bins.threadPeak, ...totals);
    const scales = totals.map(
      (total) => total && Math.max(PLOT_HEIGHT / peak, LEAST_HEIGHT / total)
    );
    for (let layer = layers.length; layer--; ) {
      context.beginPath();
      context.moveTo(0, PLOT_HEIGHT);
      layers[layer].forEach((weight, bin, { length }) => {
        context.lineTo((bin * this.width) / (length - 1), PLOT_HEIGHT - weight * scales[bin]);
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
    const [least, most] = scaleOf(readings);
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
