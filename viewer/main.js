// The viewer. Input changes the state; each change is worked out into a view, which every part of
// the page is then shown from.
import { plantTree } from "./branches.js";
import { CallTree } from "./call_tree.js";
import { ChangeTable } from "./change_table.js";
import { Palette } from "./colors.js";
import { WHILE_COMPARING } from "./comparison.js";
import { Controls } from "./controls.js";
import { renderDetails } from "./details.js";
import { byId, setText } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { filterFrames } from "./frame_filters.js";
import { FunctionTable } from "./function_table.js";
import { loadProfile } from "./load.js";
import { MarkTable } from "./mark_table.js";
import { hasTimes, isOffered } from "./profile.js";
import { RangeFields, rangeOf } from "./range.js";
import { renderComparison, renderRecording } from "./recording.js";
import { remember } from "./remember.js";
import { pinState, state, watchState } from "./state.js";
import { findMatches, sumNodes } from "./sums.js";
import { Tabs, currentTab, focusPanel } from "./tabs.js";
import { Timeline } from "./timeline.js";
import { hideTooltip } from "./tooltip.js";
import { threadsOfTrack } from "./tracks.js";

/**
 * The state, checked against the profile, and what follows from it.
 * @typedef {object} View
 * @property {import("./profile.js").Profile} profile what `filters` leave of it
 * @property {import("./frame_filters.js").FrameFilters} filters
 * @property {string} tab
 * @property {number} eventNumber
 * @property {import("./profile.js").ProfileEvent} event
 * @property {Set<number> | null} threads
 * @property {import("./profile.js").Span | null} range
 * @property {import("./profile.js").Span} window
 * @property {boolean} isTimed whether a range can pick among the event's samples
 * @property {boolean} hasTimeline
 * @property {number} start
 * @property {import("./sums.js").Sums} sums
 * @property {import("./branches.js").Branch} root
 * @property {import("./sums.js").Matches | null} matches
 * @property {Palette} palette
 */

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  const isDark = state.theme ? state.theme === "dark" : systemIsDark.matches;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  return remember("palette", [isDark], () => new Palette(isDark));
}

/** @param {import("./profile.js").Profile} whole */
function applyFilters(whole) {
  const [focus, ignore, hide] = [state.focus, state.ignore, state.hide].map((chosen) =>
    chosen.filter((func) => func in whole.functions)
  );
  const filters = { focus, ignore, hide };
  const inputs = [focus, ignore, hide].map(String);
  return { filters, profile: remember("profile", inputs, () => filterFrames(whole, filters)) };
}

/**
 * @param {import("./profile.js").Profile} whole
 * @returns {View}
 */
function currentView(whole) {
  const { profile, filters } = applyFilters(whole);
  const { events, functions, marks, readings } = profile;
  const eventNumber = isOffered(profile, state.event) ? state.event : profile.mainEvent;
  const chosen = state.threads.flatMap((id) => threadsOfTrack(profile, id));
  const threads = chosen.length ? new Set(chosen) : null;
  const isTimed = hasTimes(profile, eventNumber);
  const hasTimeline = profile.samples.count + marks.length + readings.length > 0;
  const range = hasTimeline ? rangeOf(profile, state.range) : null;
  const start = state.start in functions ? state.start : -1;
  const sums = remember("sums", [profile, eventNumber, `${state.threads}`, `${range}`], () =>
    sumNodes(profile, eventNumber, threads, isTimed ? range : null)
  );
  const [from, to] = state.window;
  return {
    ...{ profile, filters, eventNumber, threads, range, isTimed, hasTimeline, start, sums },
    tab: currentTab(profile),
    event: events[eventNumber] || { name: "", unit: "count", noun: "sample", samples: 0 },
    window: from < to ? [from, to] : profile.span,
    root: remember("root", [sums, state.invert, start], () =>
      plantTree(profile, sums, state.invert, start)
    ),
    matches: remember("matches", [profile, state.search], () => findMatches(profile, state.search)),
    palette: applyTheme(),
  };
}

/** @param {import("./profile.js").Profile} profile */
function showProfile(profile) {
  const { comparison } = profile;
  if (comparison) pinState(WHILE_COMPARING);
  const first = currentView(profile);
  const always = [Tabs, Controls, RangeFields, Timeline].map((Part) => new Part(first));
  /** @type {Record<string, {render: (view: View) => string}>} Each says why, if it is empty. */
  const panels = {
    flame: new FlameGraph(first),
    tree: new CallTree(first),
    functions: comparison ? new ChangeTable(first, comparison) : new FunctionTable(first),
    marks: new MarkTable(first),
    recording: {
      render: () => (comparison ? renderComparison(profile, comparison) : renderRecording(profile)),
    },
  };
  const render = () => {
    const view = currentView(profile);
    hideTooltip();
    for (const part of always) part.render(view);
    setText("empty", panels[view.tab].render(view));
    const inputs = [view.sums, view.matches, view.palette, state.func, state.whole];
    remember("details", inputs, () => renderDetails(view));
    // The control that had the focus may have gone with the choice that it stood for.
    const focused = document.activeElement || document.body;
    if (focused === document.body || !focused.getClientRects().length) focusPanel();
  };
  watchState(render);
  systemIsDark.addEventListener("change", render);
  document.addEventListener("scroll", hideTooltip, { capture: true });
  document.body.className = comparison ? "ready comparing" : "ready";
  render();
}

applyTheme();
loadProfile(String(byId("data").textContent))
  .then(showProfile)
  .catch((error) => {
    document.body.className = "failed";
    byId(
      "notice"
    ).textContent = `This page is damaged, or the browser is too old for it. (${error})`;
    throw error;
  });
