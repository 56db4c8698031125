// What `unspool doctor` and `unspool info` would say.
import { byId, element } from "./dom.js";
import { countedSamples, formatCount, formatShare } from "./format.js";

const MOST_BINARIES = 8;

/**
 * @param {import("./profile.js").Finding} finding
 * @param {import("./profile.js").ProfileEvent} event
 */
function findingCard({ title, percent, meaning, fix, command, binaries }, event) {
  const share = percent === null ? "?" : formatShare(percent, 100);
  const card = element(
    "article",
    "finding",
    element("h3", "", element("span", "share", share), title),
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
export function renderRecording({ diagnosis, recordings, version, events, mainEvent }) {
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
    element("h2", "", "Stacks and names"),
    element("p", "", samples ? health : "There are no samples."),
    ...modes,
    ...findings.map((finding) => findingCard(finding, event)),
    element("h2", "", recordings.length > 1 ? "Recordings" : "Recording"),
    ...recordings.map(factList),
    element("p", "faint", `Written by unspool ${version}.`)
  );
}
