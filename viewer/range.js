// The range of time. Its ends are always just what is shown, so `--time` with them takes the same
// samples.
import { byId, handleKey } from "./dom.js";
import { clamp, formatSeconds, parseSeconds } from "./format.js";
import { change, state } from "./state.js";
import { focusPanel } from "./tabs.js";

/** Keys place the ends of a range to within this part of its length. */
const KEY_PRECISION = 0.01;

/**
 * The times that can be chosen. Marks may come before the first sample, but `--time` cannot.
 * @param {import("./profile.js").Profile} profile
 */
function choosableSpan({ span, grain }) {
  return [Math.max(span[0] + grain / 2, 0), span[1] - grain / 2];
}

/**
 * Checks the ends of a range.
 * @param {import("./profile.js").Profile} profile
 * @param {number[]} ends
 * @returns {import("./profile.js").Span | null}
 */
export function rangeOf({ grain, limits }, [from, to]) {
  const [start, end] = [Math.max(from, limits[0]), Math.min(to, limits[1])];
  return start < end || (grain && start === end) ? [start, end] : null;
}

/**
 * What a range covers on the timeline, where a sample with a coarse time fills its whole cell.
 * @param {import("./main.js").View} view
 */
export function drawnRange({ profile: { grain }, range }) {
  return range ? [range[0] - grain / 2, range[1] + grain / 2] : [];
}

/**
 * Rounds the ends to the fewest digits that place them to within `precision`. One that reaches an
 * end of the recording loses no sample by that.
 * @param {import("./profile.js").Profile} profile
 * @param {number[]} ends
 * @param {number} precision
 */
export function snapRange(profile, [from, to], precision) {
  const step = Math.max(10 ** Math.floor(Math.log10(precision)), profile.grain, 1);
  const [first, last] = choosableSpan(profile);
  return [
    step * (from <= first ? Math.floor(first / step) : Math.round(from / step)),
    step * (to >= last ? Math.ceil(last / step) : Math.round(to / step)),
  ];
}

/**
 * The change that chooses a range, and moves a zoomed timeline along to keep it in sight.
 * @param {import("./main.js").View} view
 * @param {number[]} ends
 * @returns {Partial<import("./state.js").State>}
 */
export function choiceOfRange(view, ends) {
  const range = rangeOf(view.profile, ends);
  if (!range || !state.window.length) return { range: range || [] };
  const [from, to] = drawnRange({ ...view, range });
  const length = Math.max(view.window[1] - view.window[0], to - from);
  const left = clamp(view.window[0], to - length, from);
  return { range, window: [left, left + length] };
}

/**
 * Moves each end of the range by a part of its length.
 * @param {import("./main.js").View} view
 * @param {number[]} parts
 */
export function moveRange(view, ...parts) {
  if (!view.hasTimeline) return;
  const { profile } = view;
  const [first, last] = choosableSpan(profile);
  const ends = view.range || view.window.map((end) => clamp(end, first, last));
  const length = ends[1] - ends[0];
  /** @param {number} part */
  const distance = (part) => Math.sign(part) * Math.max(Math.abs(part) * length, profile.grain);
  const shift = clamp(
    distance(parts[0]),
    Math.min(first - ends[0], 0),
    Math.max(last - ends[1], 0)
  );
  const moved = ends.map((end, i) => end + (parts[0] === parts[1] ? shift : distance(parts[i])));
  const range = snapRange(profile, moved, length * KEY_PRECISION);
  if (range[0] <= first && range[1] >= last) change({ range: [], window: [] }, "range");
  else if (rangeOf(profile, range)) change(choiceOfRange(view, range), "range");
}

/** The two fields that show the range, and in which it can be typed. */
export class RangeFields {
  /** @param {import("./main.js").View} view */
  constructor(view) {
    this.view = view;
    this.fields = ["from", "to"].map((id) => /** @type {HTMLInputElement} */ (byId(id)));
    for (const field of this.fields) {
      field.addEventListener("input", () => field.setCustomValidity(""));
      field.addEventListener("keydown", (event) =>
        handleKey(event, { Enter: () => this.submit(field), Escape: () => this.close() })
      );
      field.addEventListener("blur", ({ relatedTarget }) => {
        if (!this.fields.some((other) => other === relatedTarget)) this.leave();
      });
    }
  }

  /** @param {import("./main.js").View} view */
  render(view) {
    const hasMoved = `${view.range}` !== `${this.view.range}`;
    this.view = view;
    if (hasMoved || !this.fields.some((field) => field === document.activeElement)) this.fill();
  }

  get texts() {
    return this.view.range ? this.view.range.map(formatSeconds) : ["", ""];
  }

  fill() {
    this.fields.forEach((field, i) => {
      field.value = this.texts[i];
      field.setCustomValidity("");
    });
  }

  /** Chooses the range that was typed, or else says what is wrong with it. */
  apply() {
    const { profile } = this.view;
    const texts = this.fields.map(({ value }) => value.trim());
    const whole = snapRange(profile, profile.span, (profile.span[1] - profile.span[0]) / 1000);
    const ends = texts.map((text, i) => (text ? parseSeconds(text) : whole[i]));
    if (ends.some(Number.isNaN)) return "Give seconds from the first sample, as in 0.25.";
    if (!rangeOf(profile, ends))
      return "The range has to end after it starts, within the page's times.";
    change(choiceOfRange(this.view, texts.some(Boolean) ? ends : []));
    return "";
  }

  /** @param {HTMLInputElement} field */
  submit(field) {
    field.setCustomValidity(this.apply());
    if (field.reportValidity()) this.close();
  }

  close() {
    this.fill();
    focusPanel();
  }

  leave() {
    if (this.fields.some(({ value }, i) => value !== this.texts[i])) this.apply();
    this.fill();
  }
}
