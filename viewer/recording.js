// What `unspool doctor` and `unspool info` would say.
import { optionsText } from "./command.js";
import { byId, element } from "./dom.js";
import { countedSamples, formatCount, formatDuration, formatShare } from "./format.js";

const MOST_BINARIES = 8;

/**
 * What a finding does to the profile.
 * @param {import("./profile.js").Finding} finding
 * @param {import("./profile.js").ProfileEvent} event
 */
function effectsOf({ truncated, unnamed, takesSamples }, event) {
  const effects = [
    truncated ? `Cuts stacks: ${countedSamples(truncated, event)}` : "",
    unnamed ? `Loses names: ${countedSamples(unnamed, event)}` : "",
    takesSamples ? "Loses samples" : "",
  ];
  return effects.filter(Boolean).map((effect) => element("span", "tag", effect));
}

/**
 * @param {import("./profile.js").Finding} finding
 * @param {import("./profile.js").ProfileEvent} event
 */
function findingCard(finding, event) {
  const { title, percent, meaning, fix, command, binaries } = finding;
  const share = percent === null ? "?" : formatShare(percent, 100);
  const card = element(
    "article",
    "finding",
    element("h3", "", element("span", "share", share), title),
    element("div", "effects", ...effectsOf(finding, event)),
    element("p", "", meaning)
  );
  const lines = binaries
    .slice(0, MOST_BINARIES)
    .map(({ path, samples }) => `${path} (${countedSamples(samples, event)})`);
  if (binaries.length > MOST_BINARIES)
    lines.push(`and ${formatCount(binaries.length - MOST_BINARIES)} more`);
  if (lines.length)
    card.append(element("ul", "faint", ...lines.map((line) => element("li", "", line))));
  card.append(element("p", "", element("b", "", "Fix: "), fix));
  if (command) card.append(element("pre", "", command));
  return card;
}

/** @param {[string, string][]} facts */
function factList(facts) {
  const terms = facts.flatMap(([key, value]) => [
    element("dt", "", key.replace(/_/g, " ")),
    element("dd", "", value),
  ]);
  return element("dl", "", ...terms);
}

/** @param {import("./profile.js").Profile} profile */
function filterSection({ filters }) {
  if (!filters.length) return [];
  return [
    element("h2", "", "Filters"),
    element("p", "", "The page has only what these left, and its shares are of that."),
    element("pre", "", optionsText(filters)),
  ];
}

/**
 * What holds for all the recordings together.
 * @param {import("./profile.js").Profile} profile
 */
function commonFacts({ duration, grain, settings }) {
  /** @type {[string, string][]} */
  const facts = [
    ["duration", duration ? `${formatDuration(duration)} from the first sample to the last` : ""],
    ["times", grain ? "in whole seconds" : ""],
    ["read with", optionsText(settings)],
  ];
  return facts.filter(([, value]) => value);
}

/** @param {import("./profile.js").Profile} profile */
export function renderRecording(profile) {
  const { diagnosis, recordings, version, events, mainEvent } = profile;
  const common = commonFacts(profile);
  const lists = recordings.length > 1 ? [common, ...recordings] : [[...recordings[0], ...common]];
  const { noun, samples, whole, named, findings } = diagnosis;
  const place = noun === "sample" ? "the sampled function" : "their function";
  const event = { ...events[mainEvent], noun };
  const modes = events
    .filter((each) => each.samples && each.modes)
    .map((each) => element("p", "", `${each.name} sampled ${each.modes}.`));
  const health =
    `Of ${countedSamples(samples, event)}, ${formatShare(whole, samples)} have their ` +
    `whole stack, and ${formatShare(named, samples)} a name for ${place}.`;
  byId("recording").replaceChildren(
    ...filterSection(profile),
    element("h2", "", "Stacks and names"),
    element("p", "", samples ? health : "There are no samples."),
    ...modes,
    ...findings.map((finding) => findingCard(finding, event)),
    element("h2", "", recordings.length > 1 ? "Recordings" : "Recording"),
    ...lists.map(factList),
    element("p", "faint", `Written by unspool ${version}.`)
  );
  return "";
}

/**
 * What `unspool diff` writes around its table.
 * @param {import("./profile.js").Profile} profile
 * @param {import("./comparison.js").Comparison} comparison
 */
export function renderComparison(profile, { sides, notes, version }) {
  byId("recording").replaceChildren(
    ...filterSection(profile),
    element("h2", "", "Sides"),
    factList([["before", sides[0]], ["after", sides[1]], ...commonFacts(profile)]),
    element("h2", "", "Method"),
    ...notes.split(/\n(?! )/).map((note) => element("p", "", note)),
    element("p", "faint", `Written by unspool ${version}.`)
  );
  return "";
}
