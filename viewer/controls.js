// The bars around the panels, and the keys that work everywhere.
import { button, byId, element, handleKey } from "./dom.js";
import {
  clamp,
  counted,
  countedSamples,
  formatCount,
  formatDuration,
  formatMoment,
  formatSamples,
  formatShare,
  formatWeight,
} from "./format.js";
import { swatch } from "./labels.js";
import { shortName } from "./names.js";
import { Kind, LANGUAGES } from "./profile.js";
import { change, state } from "./state.js";
import { matchedWeight } from "./sums.js";

/**
 * A choice that narrows the view, and that a click takes back.
 * @param {string} label
 * @param {Partial<import("./state.js").State>} undo
 */
function chip(label, undo) {
  const made = button(
    "chip",
    () => change(undo),
    element("span", "name", label),
    element("span", "", "×")
  );
  made.title = "Undo this choice";
  return made;
}

/** @param {import("./main.js").View} view */
function chipsOf({ profile, range, threads, focus, root }) {
  /** @param {number} func */
  const nameOf = (func) => shortName(profile.functions[func].name);
  const chips = [];
  if (range) {
    const length = range[1] - range[0];
    const [from, to] = range.map((time) => formatMoment(time, length / 50));
    chips.push(chip(`${from} to ${to} (${formatDuration(length)})`, { range: [] }));
  }
  if (threads) {
    const { name, tid } = profile.threads[[...threads][0]];
    const label =
      threads.size > 1 ? counted(threads.size, "thread") : tid < 0 ? name : `${name} ${tid}`;
    chips.push(chip(label, { threads: [] }));
  }
  if (focus >= 0 && showsTree()) {
    chips.push(
      chip(`${state.invert ? "Callers" : "Callees"} of ${nameOf(focus)}`, { focus: -1, zoom: [] })
    );
  }
  const zoomed = root.follow(state.zoom);
  if (zoomed.parent && currentTab() === "flame")
    chips.push(chip(`Zoom: ${nameOf(zoomed.func)}`, { zoom: [] }));
  return chips;
}

function tabNames() {
  return ["flame", "tree", "functions", "marks", "recording"].filter(
    (name) => !byId(`tab-${name}`).hidden
  );
}

export function currentTab() {
  return tabNames().includes(state.tab) ? state.tab : "flame";
}

function showsTree() {
  return ["flame", "tree"].includes(currentTab());
}

function focusPanel() {
  const panel = byId(currentTab());
  const rows = /** @type {HTMLElement | null} */ (panel.querySelector(".rows"));
  (rows || panel).focus();
}

export class Controls {
  /** @param {import("./main.js").View} view */
  constructor(view) {
    this.view = view;
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.events = /** @type {HTMLSelectElement} */ (byId("events"));
    this.help = /** @type {HTMLDialogElement} */ (byId("help"));
    this.describe(view.profile);
    this.search.addEventListener("input", () => change({ search: this.search.value }));
    this.events.addEventListener("change", () => change({ event: Number(this.events.value) }));
    const keys = this.keys();
    for (const control of document.querySelectorAll("button[data-key]")) {
      control.addEventListener("click", keys[String(control.getAttribute("data-key"))]);
    }
    for (const name of tabNames())
      byId(`tab-${name}`).addEventListener("click", () => this.showTab(name));
    document.addEventListener("keydown", (event) => {
      if (event.target === this.search)
        handleKey(event, { Enter: focusPanel, Escape: () => this.endSearch() });
      else if (!this.help.open) handleKey(event, keys);
    });
  }

  /**
   * What never changes.
   * @param {import("./profile.js").Profile} profile
   */
  describe({ title, events, marks, diagnosis }) {
    document.title = `${title} – unspool`;
    byId("title").textContent = byId("title").title = title;
    events.forEach(
      ({ name, samples }, number) => samples && this.events.add(new Option(name, `${number}`))
    );
    this.events.hidden = !this.events.length;
    this.events.disabled = this.events.length < 2;
    byId("tab-marks").hidden = !marks.length;
    byId("finding-count").textContent = diagnosis.findings.length
      ? formatCount(diagnosis.findings.length)
      : "";
    byId("finding-count").classList.toggle("worrying", diagnosis.isWorrying);
  }

  /** @returns {Record<string, () => void>} */
  keys() {
    const tabKeys = tabNames().map((name, index) => [index + 1, () => this.showTab(name)]);
    return {
      ...Object.fromEntries(tabKeys),
      "/": () => this.search.select(),
      "?": () => this.help.showModal(),
      Escape: () => this.stepBack(),
      i: () => change({ invert: !state.invert, zoom: [] }),
      f: () => change({ focus: state.focus === state.func ? -1 : state.func, zoom: [] }),
      w: () => change({ whole: !state.whole }),
      t: () => change({ theme: this.view.palette.isDark ? "light" : "dark" }),
      e: () => this.nextEvent(),
      z: () => change({ window: this.canZoomIn ? state.range : [] }),
      "+": () => this.moveRange(0.25, -0.25),
      "-": () => this.moveRange(-0.5, 0.5),
      "[": () => this.moveRange(-0.5, -0.5),
      "]": () => this.moveRange(0.5, 0.5),
    };
  }

  get canZoomIn() {
    return Boolean(this.view.range) && `${state.range}` !== `${state.window}`;
  }

  /** @param {string} tab */
  showTab(tab) {
    change({ tab });
    focusPanel();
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
    else if (state.focus >= 0) change({ focus: -1 });
    else if (state.func >= 0) change({ func: -1 });
    else change({ range: [], window: [], threads: [] });
  }

  /**
   * Moves each end of the range by a part of its length.
   * @param {number[]} parts
   */
  moveRange(...parts) {
    if (byId("timeline").matches(".timeless")) return;
    const [first, last] = this.view.profile.span;
    const ends = this.view.range || this.view.window;
    const length = ends[1] - ends[0];
    const shift =
      parts[0] === parts[1] ? clamp(parts[0] * length, first - ends[0], last - ends[1]) : null;
    const range = ends.map((end, i) =>
      Math.round(clamp(end + (shift === null ? parts[i] * length : shift), first, last))
    );
    change({ range: range[0] === first && range[1] === last ? [] : range });
  }

  /** @param {import("./main.js").View} view */
  render(view) {
    this.view = view;
    const { sums, matches, event } = view;
    const [weight, samples] = [sums.total[0], sums.totalSamples[0]];
    const amount = `${formatWeight(weight, event.unit)}${event.unit === "count" ? " events" : ""}`;
    const part = samples < event.samples ? `${formatSamples(samples, event)} of ` : "";
    const count = part + countedSamples(event.samples, event);
    byId("summary").textContent = weight === samples ? count : `${count}, ${amount}`;
    byId("matched").textContent = matches
      ? `${formatShare(matchedWeight(matches, sums), weight)} match`
      : "";
    if (this.search.value !== state.search) this.search.value = state.search;
    this.events.value = `${view.eventNumber}`;
    byId("chips").replaceChildren(...chipsOf(view));
    byId("invert").setAttribute("aria-pressed", `${state.invert}`);
    byId("invert").hidden = !showsTree();
    byId("whole").setAttribute("aria-pressed", `${state.whole}`);
    byId("time-zoom").textContent = this.canZoomIn
      ? "Zoom to range"
      : state.window.length
      ? "Show all time"
      : "";
    this.renderTabs(view);
    this.renderLegend(view.palette);
  }

  /** @param {import("./main.js").View} view */
  renderTabs({ root, sums }) {
    const tab = currentTab();
    for (const name of tabNames()) {
      byId(`tab-${name}`).setAttribute("aria-selected", `${name === tab}`);
      byId(name).hidden = name !== tab;
    }
    const isEmpty = showsTree() ? !root.samples : tab === "functions" && !sums.totalSamples[0];
    byId("empty").hidden = !isEmpty;
  }

  /** @param {import("./colors.js").Palette} palette */
  renderLegend(palette) {
    const used = new Set(this.view.profile.functions.map(({ language }) => language));
    const languages = [...used].filter(Boolean).sort();
    const keys = [
      ["user", palette.ofKind(Kind.USER)],
      ["inlined", palette.ofKind(Kind.USER, true)],
      ["kernel", palette.ofKind(Kind.KERNEL)],
      ["JIT", palette.ofKind(Kind.JIT)],
      ...languages.map((each) => [LANGUAGES[each], palette.ofLanguage(each)]),
      ["no name", palette.ofKind(Kind.UNNAMED)],
      ["truncated", palette.ofKind(Kind.MARKER)],
    ];
    byId("legend").replaceChildren(
      ...keys.map(([label, color]) => element("span", "", swatch(color), label))
    );
  }
}
