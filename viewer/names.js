// Shortening the names of functions.

const OPERATOR = /operator ?(<=>|<<=?|>>=?|<=?|>=?|->\*?|\(\)|\[\])/y;

/**
 * Where the bracket at `start` closes; -1 if it never does.
 * @param {string} name
 * @param {number} start
 */
function closingBracket(name, start) {
  for (let at = start, depth = 0; at < name.length; at++) {
    if (name[at] === "<") depth++;
    else if (name[at] === ">" && name[at - 1] !== "-" && --depth === 0) return at;
  }
  return -1;
}

/**
 * Cuts a name so that the pieces at odd places are what stands in its outermost angle brackets.
 * @param {string} name
 */
export function splitName(name) {
  const pieces = [];
  let start = 0;
  for (let at = 0; at < name.length; at++) {
    OPERATOR.lastIndex = at;
    if (name[at] === "o" && OPERATOR.test(name)) at = OPERATOR.lastIndex - 1;
    else if (name[at] === "<") {
      const end = closingBracket(name, at);
      // Java's "<init>" and Python's "<module>" are names themselves.
      const isWord = !/[\w ]/.test(name.charAt(at - 1)) && /^\w+$/.test(name.slice(at + 1, end));
      if (end < 0) break;
      if (isWord) continue;
      pieces.push(name.slice(start, at + 1), name.slice(at + 1, end));
      start = at = end;
    }
  }
  return [...pieces, name.slice(start)];
}

/**
 * Leaves out template and generic arguments. Of Rust's `<Type as Trait>::method`, the type stays.
 * @param {string} name
 */
export function shortName(name) {
  const pieces = splitName(name);
  if (pieces[0] === "<" && pieces[2].startsWith(">::")) {
    const type = pieces[1].replace(/<.*/, "<…>").replace(/ as .*/, "");
    pieces.splice(0, 3, type + pieces[2].slice(1));
  }
  return pieces.map((piece, i) => (i % 2 && piece.length > 1 ? "…" : piece)).join("");
}

/**
 * What follows the first scope, or null. What is in parentheses, such as a parameter's type, has
 * none. Dots part scopes in Java, Python and Go, but not in a file's name or before a number.
 * @param {string} name
 * @param {boolean} hasDottedScopes
 */
function afterScope(name, hasDottedScopes) {
  for (let at = 0, depth = 0, takesDots = hasDottedScopes; at < name.length; at++) {
    if ("([".includes(name[at])) depth++;
    else if (depth && ")]".includes(name[at])) depth--;
    if (depth || !at) continue;
    if (name[at] === " ") takesDots = false;
    if (name.startsWith("::", at)) return name.slice(at + 2);
    if (takesDots && /^\.\D/.test(name.slice(at, at + 2))) return name.slice(at + 1);
  }
  return null;
}

/**
 * The most telling form of a name that is no wider than `room`. Arguments go first, then scopes
 * from the left, and at last the end. src/encode/short_names.c has the same rule for terminals.
 * @param {string} name
 * @param {number} room
 * @param {(text: string) => number} measure
 */
export function fitName(name, room, measure) {
  // No letter takes less room than 1, and measuring a huge name once for each scope would hang.
  /** @param {string} text */
  const fits = (text) => text.length <= room && measure(text) <= room;
  if (name.length <= 48 && fits(name)) return name;
  let text = shortName(name);
  if (fits(text)) return text;
  const hasDottedScopes = !text.includes("::");
  for (let rest; (rest = afterScope(text, hasDottedScopes)) !== null; ) {
    text = rest;
    if (fits(`…${text}`)) return `…${text}`;
  }
  const width = measure(text);
  if (width <= room) return text;
  const letters = [...text].slice(0, Math.floor((text.length * room) / width));
  while (letters.length > 1 && measure(`${letters.join("")}…`) > room) letters.pop();
  return letters.length > 1 ? `${letters.join("")}…` : "";
}
