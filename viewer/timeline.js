// The timeline, where threads and a range of time are chosen.
import { Bins } from "./bins.js";
import { describeReading, nextReading, peakOf, readingAt } from "./counters.js";
import { byId, element } from "./dom.js";
import { clamp, formatDuration } from "./format.js";
import { LongList } from "./list.js";
import { Plots, TRACK_ROW } from "./plots.js";
import { choiceOfRange, drawnRange } from "./range.js";
import { remember } from "./remember.js";
import { dragRange, renderRuler, timeAt, timesNear } from "./ruler.js";
import { change, state } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { flatTracks, listTracks } from "./tracks.js";

const MOST_TRACKS_IN_SIGHT = 6.5;
const MOST_MARKS_IN_A_TOOLTIP = 5;
/** As src/record/heap/sampler.c calls its counter. */
const LIVE_HEAP = "Live heap";

/** @typedef {import("./tracks.js").Track} TimelineTrack */

export class Timeline {
  /** @param {import("./main.js").View} view */
  constructor(view) {
    this.view = view;
    /** @type {TimelineTrack[]} */
    this.tracks = [];
    /** @type {import("./profile.js").Reading | undefined} The keys have come to this one. */
    this.reading = undefined;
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
      visit: () => this.showReading(undefined),
      keys: (track) => ({
        Enter: () => this.choose(track, false),
        " ": () => this.choose(track, true),
        ArrowLeft: () => this.step(track, -1),
        ArrowRight: () => this.step(track, 1),
      }),
    });
    this.panel.addEventListener("pointerdown", (event) => this.startDrag(event));
    this.list.sheet.addEventListener("mousemove", (event) =>
      showTooltip(event, this.describe(event))
    );
    this.list.sheet.addEventListener("mouseleave", hideTooltip);
    this.list.scroller.addEventListener("blur", () => this.showReading(undefined));
    new ResizeObserver(() => this.draw()).observe(this.ruler);
  }

  /** @param {import("./main.js").View} view */
  render(view) {
    this.view = view;
    const inputs = [view.sums, view.matches, view.palette, ...view.window];
    remember("timeline", inputs, () => this.draw());
  }

  draw() {
    const { view } = this;
    const { profile, eventNumber, hasTimeline } = view;
    this.tracks = remember("tracks", [profile, eventNumber], () => {
      this.list.cursor = -1;
      return listTracks(profile, eventNumber);
    });
    // An event without times, as from folded stacks, may still have threads to choose from.
    this.panel.hidden = !hasTimeline && flatTracks(this.tracks, () => true).length < 2;
    this.panel.classList.toggle("timeless", !hasTimeline);
    const width = this.ruler.clientWidth;
    if (!width && hasTimeline) return;
    const inputs = [profile, eventNumber, ...view.window, width];
    const bins = remember("bins", inputs, () => new Bins(view, width));
    this.plots = remember(
      "plots",
      [bins, view.matches, view.palette],
      () => new Plots(view, width, bins)
    );
    const [from, to] = view.range ? drawnRange(view) : view.window;
    this.panel.classList.toggle("has-range", Boolean(view.range));
    this.panel.style.setProperty("--from", `${clamp(this.plots.xOf(from), 0, width)}px`);
    this.panel.style.setProperty("--to", `${clamp(this.plots.xOf(to), 0, width)}px`);
    renderRuler(this.plots);
    this.renderTracks(bins);
  }

  /**
   * Whether a track has anything to show in the window.
   * @param {TimelineTrack} track
   * @param {Bins} bins
   */
  isInWindow({ id, threads, marks }, { isSeen }) {
    const { window, profile, eventNumber, threads: chosen } = this.view;
    const [from, to] = window;
    if (window === profile.span || state.threads.includes(id)) return true;
    if (marks.length)
      return marks.some(({ time, duration }) => time <= to && time + duration >= from);
    if (!threads.length || !profile.samples.countByEvent[eventNumber]) return true;
    return threads.some((each) => isSeen[each] || (chosen && chosen.has(each)));
  }

  /** Opens the way to the chosen tracks, and gives the first. */
  revealChosen() {
    const chosen = flatTracks(this.tracks, () => true).filter(({ id }) =>
      state.threads.includes(id)
    );
    for (const track of chosen) for (let at = track.parent; at; at = at.parent) at.isOpen = true;
    return chosen[0];
  }

  /** @param {Bins} bins */
  renderTracks(bins) {
    let current = this.list.items[this.list.cursor];
    remember("chosen tracks", [this.tracks, `${state.threads}`], () => {
      const first = this.revealChosen();
      if (first && !(current && state.threads.includes(current.id))) current = first;
    });
    const unfolded = flatTracks(this.tracks, (track) => track.isOpen);
    const rows = unfolded.filter((track) => this.isInWindow(track, bins));
    // This is only the style sheet's height, which gives way to one that the user has dragged.
    const height = clamp(unfolded.length, 1, MOST_TRACKS_IN_SIGHT) * TRACK_ROW;
    this.panel.style.setProperty("--height", `${height}px`);
    this.list.scroller.classList.toggle("blank", !rows.length);
    this.list.show(rows, rows.indexOf(current));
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
    label.title = [`${track.name} ${track.note}`, track.about].join("\n").trim();
    const canvas = this.plots && this.plots.width ? this.plots.canvasOf(track) : "";
    const scale = track.scale ? element("small", "scale", track.scale) : "";
    const row = element("div", "track", label, element("div", "plot", canvas, scale));
    const isLeftOut =
      threads && track.threads.length && !track.threads.some((id) => threads.has(id));
    row.classList.toggle("child", Boolean(track.parent));
    row.classList.toggle("grandchild", Boolean(track.parent && track.parent.parent));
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
    this.draw();
  }

  /**
   * Left and right move along a counter, and fold any other track.
   * @param {TimelineTrack} track
   * @param {number} direction
   */
  step(track, direction) {
    if (!track.readings.length) return this.fold(track, direction > 0);
    this.showReading(nextReading(track.readings, this.view.window, this.reading, direction));
  }

  /** @param {import("./profile.js").Reading | undefined} reading of the current track */
  showReading(reading) {
    this.reading = reading;
    if (!reading || !this.plots) return hideTooltip();
    const { left, width } = this.ruler.getBoundingClientRect();
    const clientX = left + clamp(this.plots.xOf(reading[1]), 0, width);
    const clientY =
      this.list.sheet.getBoundingClientRect().top + (this.list.cursor + 0.5) * TRACK_ROW;
    showTooltip({ clientX, clientY }, describeReading(this.view.profile, reading));
    byId("spoken").textContent = byId("tooltip").textContent;
  }

  /**
   * Chooses the time up to the reading that the keys have come to, or else up to the peak. For the
   * heap, that is to see what was live then.
   * @param {TimelineTrack} track
   */
  chooseReading({ name, readings }) {
    const { events, heap } = this.view.profile;
    const [, time] = readings.find((reading) => reading === this.reading) || peakOf(readings);
    const leaks = heap && name === LIVE_HEAP ? events.findIndex((event) => event.isOfLeaks) : -1;
    change({ ...choiceOfRange(this.view, [0, time]), event: leaks < 0 ? state.event : leaks });
  }

  /**
   * @param {TimelineTrack} track
   * @param {boolean} keepsOthers
   */
  choose(track, keepsOthers) {
    if (track.readings.length) return this.chooseReading(track);
    if (!track.threads.length) return this.fold(track, !track.isOpen);
    if (track.id < 0) return change({ threads: [] });
    const others = state.threads.filter((id) => id !== track.id);
    const wasChosen = others.length < state.threads.length;
    if (keepsOthers) change({ threads: wasChosen ? others : [...others, track.id] });
    else change({ threads: wasChosen && !others.length ? [] : [track.id] });
  }

  /**
   * Innermost first.
   * @param {MouseEvent} event
   */
  marksAt(event) {
    const track = this.list.items[this.list.indexAt(event)];
    const [from, to] = timesNear(this.view, event.clientX);
    const near = track
      ? track.marks.filter(({ time, duration }) => time <= to && time + duration >= from)
      : [];
    return near.sort((a, b) => a.duration - b.duration);
  }

  /** @param {MouseEvent} event */
  describe(event) {
    const track = this.list.items[this.list.indexAt(event)];
    if (!track || event.clientX < this.ruler.getBoundingClientRect().left) return [];
    const reading = readingAt(track.readings, timeAt(this.view, event.clientX));
    if (reading) return describeReading(this.view.profile, reading);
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
   * A click chooses the span of the mark under it, or else all time.
   * @param {PointerEvent} down
   */
  startDrag(down) {
    if (down.button || !(/** @type {Element} */ (down.target).closest(".plot"))) return;
    const mark = this.marksAt(down).find(({ duration }) => duration);
    dragRange(this.view, down, mark ? [mark.time, mark.time + mark.duration] : []);
  }
}
