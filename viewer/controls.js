// The bars around the panels, and the keys that work everywhere.
import { wholeChange } from "./changes.js";
import { renderChips } from "./chips.js";
import { showCommand } from "./command.js";
import { byId, handleKey, middleOf, setText } from "./dom.js";
import {
  countedSamples,
  formatCount,
  formatSamples,
  formatSeconds,
  formatShare,
  formatWeight,
} from "./format.js";
import { renderLegend } from "./legend.js";
import { showMenu } from "./menu.js";
import { isOffered } from "./profile.js";
import { drawnRange, moveRange } from "./range.js";
import { remember } from "./remember.js";
import { NO_PATHS, change, endGesture, state } from "./state.js";
import { matchedWeight } from "./sums.js";
import { focusPanel, showTab, tabsOf } from "./tabs.js";

/** @param {import("./main.js").View} view */
function summaryOf({ profile, sums, event, range, isTimed }) {
  if (profile.comparison) return wholeChange(profile.comparison);
  const [weight, samples] = [sums.total[0], sums.totalSamples[0]];
  const amount = `${formatWeight(weight, event.unit)}${event.unit === "count" ? " events" : ""}`;
  if (event.isOfLeaks && range && isTimed)
    return `${countedSamples(samples, event)}, ${amount} live at ${formatSeconds(range[1])} s`;
  const part = samples < event.samples ? `${formatSamples(samples, event)} of ` : "";
  const count = part + countedSamples(event.samples, event);
  return weight === samples ? count : `${count}, ${amount}`;
}

/** @param {import("./main.js").View} view */
function matchText({ matches, sums }) {
  if (!matches) return "";
  if (!matches.isValid) return "Bad expression";
  const weight = matchedWeight(matches, sums);
  return weight ? `${formatShare(weight, sums.total[0])} match` : "No match";
}

/**
 * What the figures below it mean, where that is not plain.
 * @param {import("./main.js").View} view
 */
function captionOf({ profile, tab, start, range, isTimed, event }) {
  if (profile.comparison) return profile.comparison.verdict.replace(/^./, (c) => c.toUpperCase());
  if (tab === "marks" || tab === "recording") return "";
  if (range && !isTimed) {
    return event.isOfLeaks
      ? "This is what was live at the end. For other times, write the page from one recording, " +
          "without --event or --time."
      : "These samples have no times, so the range does not apply to them.";
  }
  if (!state.invert || start >= 0 || tab === "functions") return "";
  return "Inverted: the top level is self cost only, and below each function are its callers.";
}

export class Controls {
  /** @param {import("./main.js").View} view */
  constructor(view) {
    this.view = view;
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.events = /** @type {HTMLSelectElement} */ (byId("events"));
    this.describe(view.profile);
    this.search.addEventListener("input", () =>
      change({ search: this.search.value, open: [], row: [] }, "search")
    );
    this.search.addEventListener("blur", endGesture);
    this.events.addEventListener("change", () => change({ event: Number(this.events.value) }));
    byId("filtered").addEventListener("click", () => showTab("recording"));
    const keys = this.keys();
    for (const control of document.querySelectorAll("button[data-key]")) {
      control.addEventListener("click", keys[String(control.getAttribute("data-key"))]);
    }
    document.addEventListener("keydown", (event) => {
      if (event.target === this.search)
        handleKey(event, { Enter: focusPanel, Escape: () => this.endSearch() });
      else if (!document.querySelector("dialog[open], input:focus")) handleKey(event, keys);
    });
    document.addEventListener("contextmenu", (event) => this.onContextMenu(event));
  }

  /**
   * What never changes.
   * @param {import("./profile.js").Profile} profile
   */
  describe(profile) {
    const { title, events, filters, diagnosis, comparison } = profile;
    document.title = `${title} – unspool`;
    byId("title").textContent = byId("title").title = title;
    byId("caption").classList.toggle("worrying", Boolean(comparison && comparison.hasFailed));
    if (comparison) setText("last-tab", "Comparison");
    byId("filtered").hidden = !filters.length;
    events.forEach(({ name }, number) => {
      if (isOffered(profile, number)) this.events.add(new Option(name, `${number}`));
    });
    this.events.hidden = !this.events.length;
    this.events.disabled = this.events.length < 2;
    byId("finding-count").textContent = diagnosis.findings.length
      ? formatCount(diagnosis.findings.length)
      : "";
    byId("finding-count").classList.toggle("worrying", diagnosis.isWorrying);
  }

  /** @returns {Record<string, () => void>} */
  keys() {
    const tabKeys = tabsOf(this.view.profile).map((name, i) => [i + 1, () => showTab(name)]);
    const asking = { m: () => this.showMenuOfChosen(), c: () => showCommand(this.view) };
    return {
      ...Object.fromEntries(tabKeys),
      "/": () => this.search.select(),
      "?": () => /** @type {HTMLDialogElement} */ (byId("help")).showModal(),
      Escape: () => this.stepBack(),
      i: () => change({ ...NO_PATHS, invert: !state.invert }),
      f: () => change({ ...NO_PATHS, start: state.start === state.func ? -1 : state.func }),
      ...(this.view.profile.comparison ? {} : asking),
      w: () => change({ whole: !state.whole }),
      t: () => change({ theme: this.view.palette.isDark ? "light" : "dark" }),
      e: () => this.nextEvent(),
      r: () => /** @type {HTMLInputElement} */ (byId("from")).select(),
      z: () => change({ window: this.canZoomIn ? drawnRange(this.view) : [] }),
      "+": () => moveRange(this.view, 0.25, -0.25),
      "-": () => moveRange(this.view, -0.5, 0.5),
      "[": () => moveRange(this.view, -0.5, -0.5),
      "]": () => moveRange(this.view, 0.5, 0.5),
    };
  }

  get canZoomIn() {
    return Boolean(this.view.range) && `${drawnRange(this.view)}` !== `${state.window}`;
  }

  /** @param {MouseEvent} event */
  onContextMenu(event) {
    const row = /** @type {Element} */ (event.target).closest(".row, .entry");
    const label = row && row.querySelector("[data-func]");
    if (!label || this.view.profile.comparison) return;
    event.preventDefault();
    showMenu(this.view, Number(label.getAttribute("data-func")), event);
  }

  showMenuOfChosen() {
    if (state.func in this.view.profile.functions)
      showMenu(this.view, state.func, middleOf(byId("filter")));
  }

  endSearch() {
    change({ search: "" });
    focusPanel();
  }

  nextEvent() {
    const { options, selectedIndex, length } = this.events;
    if (length > 1) change({ event: Number(options[(selectedIndex + 1) % length].value) });
  }

  /** Takes back the narrowest choice. */
  stepBack() {
    if (state.zoom.length) change({ zoom: [], func: -1 });
    else if (state.search) change({ search: "" });
    else if (state.start >= 0) change({ ...NO_PATHS, start: -1 });
    else if (state.func >= 0) change({ func: -1 });
    else change({ range: [], window: [], threads: [], focus: [], ignore: [], hide: [] });
  }

  /** @param {import("./main.js").View} view */
  render(view) {
    this.view = view;
    setText("summary", summaryOf(view));
    setText("matched", matchText(view));
    setText("caption", captionOf(view));
    if (this.search.value !== state.search) this.search.value = state.search;
    this.events.value = `${view.eventNumber}`;
    renderChips(view);
    byId("invert").setAttribute("aria-pressed", `${state.invert}`);
    byId("invert").hidden = view.tab !== "flame" && view.tab !== "tree";
    byId("whole").setAttribute("aria-pressed", `${state.whole}`);
    const zoomOut = state.window.length ? "Show all time" : "";
    setText("time-zoom", this.canZoomIn ? "Zoom to range" : zoomOut);
    remember("legend", [view.palette], () => renderLegend(view));
  }
}
