// Telling apart functions whose names would look alike once they are shortened or cut.
import { baseName } from "./format.js";
import { fitName, shortName } from "./names.js";

/** Of an identifier with underscores inside, only the last part counts. */
const LAST_WORD = /(\b_+)?[^\W_]*$/;
/** A comma, or a scope such as `std::__cxx11::`, says little, so what follows it is taken. */
const FILLER = /^(, )?((__\w+|std)::)*/;
const WORD = /(, )?((__\w+|std)::)*\w+|[^]/y;
const LONGEST_WORD = 80;

/** @typedef {{name: string, path: string}} Named */

/**
 * @param {string} a
 * @param {string} b
 */
function commonLength(a, b) {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/**
 * The words at which a function's name, or else its module's, parts from those of its rivals.
 * @param {Named} func
 * @param {Named[]} rivals
 */
export function hintAmong(func, rivals) {
  /** @param {Named} each */
  const textOf = ({ name, path }) => `${name} ${baseName(path)} ${path}`;
  const text = textOf(func);
  const partings = new Set(rivals.map((rival) => commonLength(text, textOf(rival))));
  const words = [];
  let end = 0;
  for (const parting of [...partings].sort((a, b) => a - b)) {
    if (parting < end) continue;
    const before = text.slice(Math.max(end, parting - LONGEST_WORD), parting);
    const start = parting - (before.length - before.search(LAST_WORD));
    // The module is named only if the names are the same.
    const limit = parting === func.name.length ? parting : text.length;
    for (end = start; end <= parting && end < limit; end = WORD.lastIndex) {
      WORD.lastIndex = end;
      WORD.test(text);
    }
    words.push(text.slice(start, end).replace(FILLER, "").trim());
  }
  return words.filter(Boolean).join(" ");
}

/**
 * Labels for boxes that lie side by side. None could be taken for a neighbour's, if there is room.
 * @template {Named & {room: number}} Box
 * @param {Box[]} boxes
 * @param {(text: string, box: Box) => number} measure
 */
export function fitNeighbours(boxes, measure) {
  /** @type {(text: string, room: number, box: Box) => string} */
  const fit = (text, room, box) => fitName(text, room, (each) => measure(each, box));
  const labels = boxes.map((box) => fit(box.name, box.room, box));
  if (boxes.length < 2) return labels;
  const shortNames = boxes.map(({ name }) => shortName(name));
  return boxes.map((box, i) => {
    const core = labels[i].replace(/^…|…$/g, "");
    const rivals = boxes.filter(
      (_, j) =>
        j !== i && (labels[j] === labels[i] || (core !== labels[i] && shortNames[j].includes(core)))
    );
    const hint = core && hintAmong(box, rivals);
    if (!hint) return labels[i];
    const ending = ` [${hint}]`;
    const name = fit(box.name, box.room - measure(ending, box), box);
    return name ? name + ending : fit(`…${hint}`, box.room, box) || labels[i];
  });
}
