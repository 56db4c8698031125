// The viewer. Input changes the state; each change is worked out into a view, which every part of
// the page is then shown from.
import { plantTree } from "./branches.js";
import { CallTree } from "./call_tree.js";
import { Palette } from "./colors.js";
import { Controls, currentTab } from "./controls.js";
import { renderDetails } from "./details.js";
import { byId } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { FunctionTable } from "./function_table.js";
import { MarkTable } from "./mark_table.js";
import { loadProfile } from "./profile.js";
import { renderRecording } from "./recording.js";
import { remember } from "./remember.js";
import { state, watchState } from "./state.js";
import { findMatches, sumNodes } from "./sums.js";
import { Timeline } from "./timeline.js";
import { threadsOfTrack } from "./tracks.js";

/**
 * The state, checked against the profile, and what follows from it.
 * @typedef {object} View
 * @property {import("./profile.js").Profile} profile
 * @property {number} eventNumber
 * @property {import("./profile.js").ProfileEvent} event
 * @property {Set<number> | null} threads
 * @property {import("./profile.js").Span | null} range
 * @property {import("./profile.js").Span} window
 * @property {number} focus
 * @property {import("./sums.js").Sums} sums
 * @property {import("./branches.js").Branch} root
 * @property {import("./sums.js").Matches | null} matches
 * @property {Palette} palette
 */

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/**
 * @param {number[]} ends
 * @returns {import("./profile.js").Span | null}
 */
function spanOf([from, to]) {
  return from < to ? [from, to] : null;
}

function applyTheme() {
  const isDark = state.theme ? state.theme === "dark" : systemIsDark.matches;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  return remember("palette", [isDark], () => new Palette(isDark));
}

/**
 * @param {import("./profile.js").Profile} profile
 * @returns {View}
 */
function currentView(profile) {
  const { events, functions, samples } = profile;
  const isSampled = state.event in events && events[state.event].samples;
  const eventNumber = isSampled ? state.event : profile.mainEvent;
  const chosen = state.threads.flatMap((id) => threadsOfTrack(profile, id));
  const threads = chosen.length ? new Set(chosen) : null;
  const hasTimes = samples.countByEvent[eventNumber] > 0;
  const range = hasTimes || profile.marks.length ? spanOf(state.range) : null;
  const focus = state.focus in functions ? state.focus : -1;
  const sums = remember("sums", [eventNumber, `${state.threads}`, `${range}`], () =>
    sumNodes(profile, eventNumber, threads, hasTimes ? range : null)
  );
  return {
    ...{ profile, eventNumber, threads, range, focus, sums },
    event: events[eventNumber] || { name: "", unit: "count", noun: "sample", samples: 0 },
    window: spanOf(state.window) || profile.span,
    root: remember("root", [sums, state.invert, focus], () =>
      plantTree(profile, sums, state.invert, focus)
    ),
    matches: remember("matches", [state.search], () =>
      state.search ? findMatches(profile, state.search) : null
    ),
    palette: applyTheme(),
  };
}

/** @param {import("./profile.js").Profile} profile */
function showProfile(profile) {
  const first = currentView(profile);
  const always = [new Controls(first), new Timeline(first)];
  /** @type {Record<string, {render: (view: View) => void}>} */
  const panels = {
    flame: new FlameGraph(first),
    tree: new CallTree(first),
    functions: new FunctionTable(first),
    marks: new MarkTable(),
    recording: { render: () => renderRecording(profile) },
  };
  const render = () => {
    const view = currentView(profile);
    for (const part of [...always, panels[currentTab()]]) part.render(view);
    const inputs = [view.sums, view.matches, view.palette, state.func, state.whole];
    remember("details", inputs, () => renderDetails(view));
  };
  watchState(render);
  systemIsDark.addEventListener("change", render);
  document.body.className = "ready";
  render();
  byId("flame").focus();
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
