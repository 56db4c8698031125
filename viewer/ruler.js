// The timeline's axis: its ticks, and dragging along it.
import { byId, element } from "./dom.js";
import { clamp, formatMoment } from "./format.js";
import { drawnRange, rangeOf, snapRange } from "./range.js";
import { change, preview } from "./state.js";

/** In pixels. */
const LEAST_DRAG = 3;
const LEAST_TICK_GAP = 80;

/**
 * @param {import("./main.js").View} view
 * @param {number} clientX
 */
export function timeAt({ window: [from, to] }, clientX) {
  const { left, width } = byId("ruler").getBoundingClientRect();
  return Math.round(from + clamp((clientX - left) / width, 0, 1) * (to - from));
}

/**
 * The times that a pointer may mean.
 * @param {import("./main.js").View} view
 * @param {number} clientX
 */
export function timesNear(view, clientX) {
  return [-LEAST_DRAG, LEAST_DRAG].map((slack) => timeAt(view, clientX + slack));
}

/** @param {import("./plots.js").Plots} plots */
export function renderRuler(plots) {
  const { window, profile } = plots.view;
  const [from, to] = window;
  const gap = ((to - from) * LEAST_TICK_GAP) / plots.width;
  const least = Math.max(gap, profile.grain, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
  const ruler = byId("ruler");
  ruler.replaceChildren();
  // Counted apart from the time, to which adding a step may make no difference far from 0.
  const first = Math.ceil(Math.max(from, 0) / step) * step;
  for (let tick = 0; tick * step < to - first - gap / 2; tick++) {
    const time = first + tick * step;
    const label = element("span", "tick", formatMoment(time, step));
    label.style.left = `${plots.xOf(time)}px`;
    ruler.append(label);
  }
}

/**
 * A drag chooses a range, or moves the edge that it starts on.
 * @param {import("./main.js").View} view
 * @param {PointerEvent} down
 * @param {number[]} range what a mere click chooses
 */
export function dragRange(view, down, range) {
  const { profile, window: shown } = view;
  const perPixel = (shown[1] - shown[0]) / byId("ruler").clientWidth;
  const [from, to] = timesNear(view, down.clientX);
  const held = drawnRange(view).findIndex((edge) => edge >= from && edge <= to);
  const anchor = view.range && held >= 0 ? view.range[1 - held] : timeAt(view, down.clientX);
  let hasMoved = false;
  const dragging = new AbortController();
  const { signal } = dragging;
  /** @param {PointerEvent} move */
  const follow = (move) => {
    hasMoved = hasMoved || Math.abs(move.clientX - down.clientX) >= LEAST_DRAG;
    if (!hasMoved) return;
    const ends = [anchor, timeAt(view, move.clientX)].sort((a, b) => a - b);
    const snapped = snapRange(profile, ends, perPixel);
    range = snapped.map((end, i) => (held >= 0 && ends[i] === anchor ? anchor : end));
    preview({ range });
  };
  const finish = () => {
    dragging.abort();
    change({ range: rangeOf(profile, range) || [] });
  };
  window.addEventListener("pointermove", follow, { signal });
  window.addEventListener("pointerup", finish, { signal });
  window.addEventListener("pointercancel", finish, { signal });
}
