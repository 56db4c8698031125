// The command that gives what the page shows.
import { byId, element } from "./dom.js";
import { formatSeconds } from "./format.js";
import { Kind } from "./profile.js";
import { state } from "./state.js";

/** @typedef {[name: string, value?: string]} CommandOption */

/** The page has a byte that cannot be printed in this form. */
const ESCAPED_BYTE = /^\\x[0-9a-f]{2}$/;
/** Of these, the page's choice replaces the one that it was written with. */
const REPLACED_OPTIONS = ["event", "time", "tid", "comm", "thread", "focus"];

/**
 * As one word of a shell. Backslashes stay outside the quotes, since fish reads them inside.
 * @param {string} word
 */
export function quoted(word) {
  if (/^[\w@+:,./-]+$/.test(word)) return word;
  const pieces = word.split(/(\\x[0-9a-f]{2}|['\\])/).map((piece, i) => {
    if (i % 2 === 0) return piece && `'${piece}'`;
    return ESCAPED_BYTE.test(piece) ? `$'${piece}'` : `\\${piece}`;
  });
  return pieces.join("") || "''";
}

/**
 * A POSIX expression for just this name.
 * @param {string} name
 */
function patternOf(name) {
  const escaped = name.replace(/\\x[0-9a-f]{2}|[\\^.[()*+?{}|$]/g, (found) =>
    found.length > 1 ? found : "\\^".includes(found) ? `\\${found}` : `[${found}]`
  );
  return `^${escaped}$`;
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {import("./profile.js").Span} range
 */
function timeOption({ origin, isOriginShared }, range) {
  const ends = range.map((time) =>
    isOriginShared ? `+${formatSeconds(time)}` : formatSeconds(BigInt(origin) + BigInt(time))
  );
  return ends.join(",");
}

/**
 * A thread has a track for each name that it had, so its number may not be enough.
 * @param {import("./profile.js").Profile} profile
 * @param {Set<number>} chosen
 * @param {string[]} doubts
 */
function threadOptions({ threads, rows }, chosen, doubts) {
  /** @type {CommandOption[]} */
  const options = [];
  let others = [...new Set(rows.thread)].filter((id) => !chosen.has(id));
  for (const [option, key] of /** @type {const} */ ([
    ["tid", "tid"],
    ["comm", "comm"],
    ["thread", "name"],
  ])) {
    const values = new Set([...chosen].map((id) => `${threads[id][key]}`));
    const left = others.filter((id) => values.has(`${threads[id][key]}`));
    const canBeListed = [...values].every((value) => !/^(-1)?$|^ | $|,/.test(value));
    if (left.length === others.length || !canBeListed) continue;
    options.push([option, [...values].join(",")]);
    others = left;
  }
  if (others.length) doubts.push("No filter picks just these threads, so it takes in others too.");
  return options;
}

/**
 * @param {import("./main.js").View} view
 * @param {string[]} doubts
 * @returns {CommandOption[]}
 */
function treeOptions({ profile: { functions }, tab, start }, doubts) {
  if (tab !== "flame" && tab !== "tree") return [];
  if (start < 0 || functions[start].kind === Kind.HEADING) return state.invert ? [] : [["tree"]];
  const { name } = functions[start];
  if (functions.some((func, i) => i !== start && func.kind < Kind.MARKER && func.bareName === name))
    doubts.push("It also lists the other functions of that name.");
  return [[state.invert ? "callers" : "callees", name]];
}

/**
 * @param {import("./main.js").View} view
 * @param {string[]} doubts
 */
function chosenOptions(view, doubts) {
  const { profile, event, range, threads } = view;
  /** @type {CommandOption[]} */
  const options = profile.events.length > 1 ? [["event", event.name]] : [];
  if (range && view.isTimed) options.push(["time", timeOption(profile, range)]);
  if (threads) options.push(...threadOptions(profile, threads, doubts));
  for (const [option, chosen] of Object.entries(view.filters)) {
    for (const func of chosen) options.push([option, patternOf(profile.functions[func].bareName)]);
  }
  // Unlike the page's other choices, these need not lie within what it was written with.
  for (const option of profile.paths.length > 1 ? ["focus", "time"] : ["focus"]) {
    if ([options, profile.filters].every((list) => list.some(([name]) => name === option)))
      doubts.push(`It replaces the page's own --${option}, so it may take in more.`);
  }
  return [...options, ...treeOptions(view, doubts)];
}

/** @param {CommandOption[]} options */
export function optionsText(options) {
  const words = options.flatMap(([name, ...value]) => [`--${name}`, ...value.map(String)]);
  return words.map(quoted).join(" ");
}

/** A page that is served without TLS, as from a build machine, has no `navigator.clipboard`. */
function copyCommand() {
  /** @type {Selection} */ (getSelection()).selectAllChildren(byId("command-text"));
  document.execCommand("copy");
}

/** @param {import("./main.js").View} view */
export function showCommand(view) {
  const { paths, filters, settings } = view.profile;
  const doubts = paths.includes(null) ? ["Name the recording in the place of FILE."] : [];
  const chosen = chosenOptions(view, doubts);
  const kept = filters.filter(
    ([name]) => !REPLACED_OPTIONS.includes(name) || !chosen.some(([other]) => other === name)
  );
  const files = paths.map((path) => quoted((path || "FILE").replace(/^-/, "./-")));
  const words = ["unspool report", ...files, optionsText([...settings, ...kept, ...chosen])];
  byId("command-text").textContent = words.join(" ").trim();
  byId("command-doubts").replaceChildren(...doubts.map((doubt) => element("p", "", doubt)));
  byId("copy").onclick = copyCommand;
  /** @type {HTMLDialogElement} */ (byId("command")).showModal();
}
