// The timeline, where threads and a range of time are chosen.
import { Bins } from "./bins.js";
import { byId, element } from "./dom.js";
import { clamp, formatDuration, formatMoment } from "./format.js";
import { LongList } from "./list.js";
import { Plots, TRACK_ROW } from "./plots.js";
import { remember } from "./remember.js";
import { change, preview, state } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { listTracks } from "./tracks.js";

/** In pixels. */
const LEAST_DRAG = 3;
const LEAST_TICK_GAP = 80;
const MOST_TRACKS_IN_SIGHT = 6.5;
const MOST_MARKS_IN_A_TOOLTIP = 5;

/** @typedef {import("./tracks.js").Track} TimelineTrack */

export class Timeline {
  /** @param {import("./main.js").View} view */
  constructor(view) {
    this.view = view;
    this.tracks = listTracks(view.profile, view.eventNumber);
    /** @type {Plots | null} */
    this.plots = null;
    this.panel = byId("timeline");
    this.ruler = byId("ruler");
    /** @type {LongList<TimelineTrack>} */
    this.list = new LongList(byId("tracks"), TRACK_ROW, {
      row: (track) => this.row(track),
      click: (track, event) => {
        const target = /** @type {Element} */ (event.target);
        if (target.matches(".arrow")) this.fold(track, !track.isOpen);
        else if (target.closest(".label"))
          this.choose(track, event.ctrlKey || event.metaKey || event.shiftKey);
      },
      keys: (track) => ({
        Enter: () => this.choose(track, false),
        " ": () => this.choose(track, true),
        ArrowLeft: () => this.fold(track, false),
        ArrowRight: () => this.fold(track, true),
      }),
    });
    this.panel.addEventListener("pointerdown", (event) => this.startDrag(event));
    this.list.sheet.addEventListener("mousemove", (event) =>
      showTooltip(event, this.describe(event))
    );
    this.list.sheet.addEventListener("mouseleave", hideTooltip);
    new ResizeObserver(() => this.render(this.view)).observe(this.ruler);
    this.fitTracks();
  }

  /** @param {import("./main.js").View} view */
  render(view) {
    const isNewEvent = view.eventNumber !== this.view.eventNumber;
    this.view = view;
    if (isNewEvent) {
      this.tracks = listTracks(view.profile, view.eventNumber);
      this.fitTracks();
    }
    const width = this.ruler.clientWidth;
    if (!width) return;
    const bins = remember(
      "bins",
      [view.eventNumber, ...view.window, width],
      () => new Bins(view, width)
    );
    this.plots = remember(
      "plots",
      [bins, view.matches, view.palette],
      () => new Plots(view, width, bins)
    );
    const [from, to] = view.range || view.window;
    this.panel.classList.toggle("has-range", Boolean(view.range));
    this.panel.style.setProperty("--from", `${clamp(this.plots.xOf(from), 0, width)}px`);
    this.panel.style.setProperty("--to", `${clamp(this.plots.xOf(to), 0, width)}px`);
    this.renderRuler(this.plots);
    this.list.show(this.unfolded, this.list.cursor);
  }

  get unfolded() {
    return this.tracks.flatMap((track) => (track.isOpen ? [track, ...track.children] : [track]));
  }

  /** An event without times, as from folded stacks, may still have threads to choose from. */
  fitTracks() {
    const { profile, eventNumber } = this.view;
    const count = this.unfolded.length;
    const hasTimes =
      profile.samples.countByEvent[eventNumber] || profile.marks.length || profile.readings.length;
    this.panel.hidden = !hasTimes && count < 2;
    this.panel.classList.toggle("timeless", !hasTimes);
    this.list.scroller.style.height = `${Math.min(count, MOST_TRACKS_IN_SIGHT) * TRACK_ROW}px`;
  }

  /** @param {Plots} plots */
  renderRuler(plots) {
    const [from, to] = this.view.window;
    const least = Math.max(((to - from) * LEAST_TICK_GAP) / plots.width, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
    this.ruler.replaceChildren();
    // Counted apart from the time, to which adding a step may make no difference far from 0.
    const first = Math.ceil(from / step) * step;
    for (let tick = 0; tick * step < to - first - least / 2; tick++) {
      const time = first + tick * step;
      const label = element("span", "tick", formatMoment(time, step));
      label.style.left = `${plots.xOf(time)}px`;
      this.ruler.append(label);
    }
  }

  /** @param {TimelineTrack} track */
  row(track) {
    const { threads } = this.view;
    const arrow = element(
      "span",
      `arrow ${track.children.length ? (track.isOpen ? "open" : "closed") : ""}`
    );
    const label = element(
      "div",
      "label",
      arrow,
      element("span", "name", track.name),
      element("small", "", track.note)
    );
    label.title = track.note ? `${track.name} (${track.note})` : track.name;
    const row = element(
      "div",
      "track",
      label,
      element("div", "plot", this.plots ? this.plots.canvasOf(track) : "")
    );
    const isLeftOut =
      threads && track.threads.length && !track.threads.some((id) => threads.has(id));
    row.classList.toggle("child", track.isChild);
    row.classList.toggle("chosen", state.threads.includes(track.id));
    row.classList.toggle("left-out", Boolean(isLeftOut));
    return row;
  }

  /**
   * @param {TimelineTrack} track
   * @param {boolean} isOpen
   */
  fold(track, isOpen) {
    track.isOpen = isOpen;
    this.fitTracks();
    this.render(this.view);
  }

  /**
   * @param {TimelineTrack} track
   * @param {boolean} keepsOthers
   */
  choose(track, keepsOthers) {
    if (!track.threads.length) return this.fold(track, !track.isOpen);
    if (track.id < 0) return change({ threads: [] });
    const others = state.threads.filter((id) => id !== track.id);
    const wasChosen = others.length < state.threads.length;
    if (keepsOthers) change({ threads: wasChosen ? others : [...others, track.id] });
    else change({ threads: wasChosen && !others.length ? [] : [track.id] });
  }

  /** @param {number} clientX */
  timeAt(clientX) {
    const [from, to] = this.view.window;
    const { left, width } = this.ruler.getBoundingClientRect();
    return Math.round(from + clamp((clientX - left) / width, 0, 1) * (to - from));
  }

  /**
   * Innermost first.
   * @param {MouseEvent} event
   */
  marksAt(event) {
    const track = this.list.items[this.list.indexAt(event)];
    const [from, to] = [-LEAST_DRAG, LEAST_DRAG].map((slack) => this.timeAt(event.clientX + slack));
    const near = track
      ? track.marks.filter(({ time, duration }) => time <= to && time + duration >= from)
      : [];
    return near.sort((a, b) => a.duration - b.duration);
  }

  /** @param {MouseEvent} event */
  describe(event) {
    const track = this.list.items[this.list.indexAt(event)];
    if (!track || event.clientX < this.ruler.getBoundingClientRect().left) return [];
    const now = this.timeAt(event.clientX);
    const reading = track.readings.filter(([, time]) => time <= now).pop();
    if (reading) {
      const { name, description } = this.view.profile.gauges[reading[0]];
      const value = `${name}: ${reading[2].toLocaleString("en")}`;
      return [element("b", "", value), element("div", "faint", description)];
    }
    return this.marksAt(event)
      .slice(0, MOST_MARKS_IN_A_TOOLTIP)
      .map(({ name, duration, message }) =>
        element(
          "div",
          "",
          element("b", "", name),
          duration ? ` ${formatDuration(duration)} ` : " ",
          element("span", "faint", message)
        )
      );
  }

  /**
   * A drag chooses a range, or moves the edge that it starts on. A click chooses the span of the
   * mark under it, or else all time.
   * @param {PointerEvent} down
   */
  startDrag(down) {
    if (down.button || !(/** @type {Element} */ (down.target).closest(".plot"))) return;
    const [from, to] = [-LEAST_DRAG, LEAST_DRAG].map((slack) => this.timeAt(down.clientX + slack));
    const edges = this.view.range || [];
    const held = edges.findIndex((edge) => edge >= from && edge <= to);
    const anchor = held < 0 ? this.timeAt(down.clientX) : edges[1 - held];
    const mark = this.marksAt(down).find(({ duration }) => duration);
    let range = mark ? [mark.time, mark.time + mark.duration] : [];
    let hasMoved = false;
    const dragging = new AbortController();
    const { signal } = dragging;
    /** @param {PointerEvent} move */
    const follow = (move) => {
      hasMoved = hasMoved || Math.abs(move.clientX - down.clientX) >= LEAST_DRAG;
      if (!hasMoved) return;
      range = [anchor, this.timeAt(move.clientX)].sort((a, b) => a - b);
      preview({ range });
    };
    const finish = () => {
      dragging.abort();
      change({ range });
    };
    window.addEventListener("pointermove", follow, { signal });
    window.addEventListener("pointerup", finish, { signal });
    window.addEventListener("pointercancel", finish, { signal });
  }
}
