// What a search matches.
import { shortName } from "./names.js";

/** @typedef {{test: (name: string) => boolean, isValid: boolean}} Matcher */

/**
 * @param {string} source
 * @returns {Matcher}
 */
function expressionMatcher(source) {
  const hasCapital = /\p{Lu}/u.test(source.replace(/\\./g, ""));
  try {
    const expression = new RegExp(source, hasCapital ? "" : "i");
    return { test: (name) => expression.test(name), isValid: true };
  } catch {
    return { test: () => false, isValid: false };
  }
}

/**
 * A name may be typed whole, or as it is drawn: shortened, cut at either end, and with the words
 * that tell it from its neighbours in brackets.
 * @param {string} text
 * @returns {Matcher}
 */
function textMatcher(text) {
  const ignoresCase = text === text.toLowerCase();
  /** @type {(name: string, part: string) => boolean} */
  const holds = (name, part) => (ignoresCase ? name.toLowerCase() : name).includes(part);
  const [, label = text, hint = ""] = /^(.+) \[([^[\]]+)\]$/.exec(text) || [];
  const drawn = label.replace(/\.\.\./g, "…").replace(/^…|…$/g, "") || text;
  /** @param {string} name */
  const isDrawnSo = (name) =>
    (holds(name, drawn) || (name.includes("<") && holds(shortName(name), drawn))) &&
    hint.split(" ").every((word) => holds(name, word));
  return { test: (name) => isDrawnSo(name) || holds(name, text), isValid: true };
}

/**
 * A query is text, unless it stands between slashes, as a regular expression does. Case counts only
 * if it has a capital. Null if it is blank.
 * @param {string} query
 */
export function nameMatcher(query) {
  const text = query.trim();
  if (/^\/.+\/$/.test(text)) return expressionMatcher(text.slice(1, -1));
  return text ? textMatcher(text) : null;
}
