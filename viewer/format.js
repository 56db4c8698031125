// Numbers for people, written as the command writes them.

const UNIT_STEPS = /** @type {Record<string, string[]>} */ ({
  nanoseconds: ["ns", "µs", "ms", "s"],
  bytes: ["B", "kB", "MB", "GB"],
});

/** @param {number} count */
export function formatCount(count) {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
}

/**
 * @param {number} weight
 * @param {string} unit
 */
export function formatWeight(weight, unit) {
  const steps = UNIT_STEPS[unit];
  if (!steps) return formatCount(weight);
  let step = 0;
  for (; weight >= 999.5 && step + 1 < steps.length; step++) weight /= 1000;
  const decimals = !step || weight >= 99.95 ? 0 : weight >= 9.995 ? 1 : 2;
  return `${weight.toFixed(decimals)} ${steps[step]}`;
}

/**
 * @param {number} weight
 * @param {import("./profile.js").ProfileEvent} event
 */
export function formatAmount(weight, { unit, exponent }) {
  const amount = weight * 10 ** (exponent || 0);
  const isRounded = !exponent || (amount >= 1e5 && amount < 1e21);
  return isRounded ? formatWeight(amount, unit) : String(Number(amount.toPrecision(6)));
}

/**
 * A count of samples for a column; or their weight, if the event has no counts.
 * @param {number} samples
 * @param {import("./profile.js").ProfileEvent} event
 */
export function formatSamples(samples, event) {
  return event.countsSamples === false ? formatAmount(samples, event) : formatCount(samples);
}

/**
 * The same, with a word.
 * @param {number} samples
 * @param {import("./profile.js").ProfileEvent} event
 */
export function countedSamples(samples, event) {
  return event.countsSamples === false
    ? `weight ${formatAmount(samples, event)}`
    : counted(samples, event.noun);
}

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
  return formatWeight(Math.round(nanoseconds), "nanoseconds");
}

/**
 * A moment in seconds, with just the digits that tell apart moments `step` nanoseconds apart.
 * A mark or a reading may come before the first sample, from which times count.
 * @param {number} time
 * @param {number} step
 */
export function formatMoment(time, step) {
  const decimals = clamp(9 - Math.floor(Math.log10(step)), 0, 9);
  return time < 0 ? `${formatDuration(-time)} early` : `${(time / 1e9).toFixed(decimals)} s`;
}

/**
 * In seconds, exactly.
 * @param {number | bigint} nanoseconds
 */
export function formatSeconds(nanoseconds) {
  const digits = String(BigInt(nanoseconds)).padStart(10, "0");
  return `${digits.slice(0, -9)}.${digits.slice(-9)}`.replace(/\.?0*$/, "");
}

/**
 * Gives nanoseconds, or NaN. A plus, as `--time` has it, and the unit may be there.
 * @param {string} text
 */
export function parseSeconds(text) {
  const found = /^\+?(?=[.,]?\d)(\d{0,7})(?:[.,](\d*))? ?s?$/i.exec(text);
  return found ? Number(found[1] + (found[2] || "").padEnd(9, "0").slice(0, 9)) : NaN;
}

/**
 * A counter's value, however small.
 * @param {number} value
 */
export function formatValue(value) {
  const digits = Math.abs(value) < 1e5 ? { maximumSignificantDigits: 6 } : {};
  return value.toLocaleString("en", { maximumFractionDigits: 0, ...digits });
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/", path.length - 2) + 1);
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}
