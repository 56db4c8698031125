// What `unspool doctor` and `unspool info` would say.
import { byId, element } from "./dom.js";
import { counted, formatCount, formatShare } from "./format.js";

const MOST_BINARIES = 8;

/**
 * @param {import("./profile.js").Finding} finding
 * @param {string} noun
 */
function findingCard({ title, percent, meaning, fix, command, binaries }, noun) {
  const card = element(
    "article",
    "finding",
    element("h3", "", element("span", "share", formatShare(percent, 100)), title),
    element("p", "", meaning)
  );
  const lines = binaries
    .slice(0, MOST_BINARIES)
    .map(({ path, samples }) => `${path} (${counted(samples, noun)})`);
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
export function renderRecording({ diagnosis, recordings, version }) {
  const { noun, samples, whole, named, findings } = diagnosis;
  const place = noun === "sample" ? "the sampled function" : "their function";
  const health =
    `Of ${counted(samples, noun)}, ${formatShare(whole, samples)} have their whole stack, ` +
    `and ${formatShare(named, samples)} a name for ${place}.`;
  byId("recording").replaceChildren(
    element("h2", "", "Stacks and names"),
    element("p", "", samples ? health : "There are no samples."),
    ...findings.map((finding) => findingCard(finding, noun)),
    element("h2", "", recordings.length > 1 ? "Recordings" : "Recording"),
    ...recordings.map(factList),
    element("p", "faint", `Written by unspool ${version}.`)
  );
}
