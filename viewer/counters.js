// Reading the counters of the timeline.
import { element } from "./dom.js";
import { formatMoment, formatValue } from "./format.js";

/** A key moves on by at least this part of the timeline. */
const LEAST_KEY_STEP = 0.01;

/** @typedef {import("./profile.js").Reading} CounterReading */

/**
 * The values at the bottom and the top of its plot.
 * @param {CounterReading[]} readings
 */
export function scaleOf(readings) {
  return [Math.min, Math.max].map((pick) => readings.reduce((a, [, , b]) => pick(a, b), 0));
}

/**
 * The first of the highest.
 * @param {CounterReading[]} readings
 */
export function peakOf(readings) {
  return readings.reduce((peak, reading) => (reading[2] > peak[2] ? reading : peak));
}

/**
 * A reading holds until the next one.
 * @param {CounterReading[]} readings
 * @param {number} now
 */
export function readingAt(readings, now) {
  return readings.filter(([, time]) => time <= now).pop();
}

/**
 * The one that a key moves to, among those that hold in the window.
 * @param {CounterReading[]} readings
 * @param {import("./profile.js").Span} window
 * @param {CounterReading | undefined} current
 * @param {number} direction
 */
export function nextReading(readings, [from, to], current, direction) {
  const first = readingAt(readings, from);
  const shown = readings.filter((each) => each === first || (each[1] > from && each[1] <= to));
  if (direction < 0) shown.reverse();
  if (!current) return shown[0];
  const least = (to - from) * LEAST_KEY_STEP;
  return shown.find(([, time]) => direction * (time - current[1]) >= least) || shown.pop();
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {CounterReading} reading
 */
export function describeReading({ gauges }, [gauge, time, value]) {
  const { name, description } = gauges[gauge];
  return [
    element("b", "", `${name}: ${formatValue(value)}`),
    element("span", "", ` at ${formatMoment(time, 1000)}`),
    element("div", "faint", description),
  ];
}
