// Which branches of the call tree are open. In the state they are a list, depth first: a function
// goes into that branch, and CLOSE comes back out.
import { plantTree } from "./branches.js";
import { state } from "./state.js";
import { sumsOfMatches } from "./sums.js";

const CLOSE = -1;
const MOST_OPENED_AT_ONCE = 24;
const MOST_SEARCHED = 20000;
const MOST_REVEALED = 8;

/** @typedef {import("./branches.js").Branch} Fold */

/**
 * Opens a branch, and goes on down for as long as one child has most of the weight.
 * @param {Set<Fold>} opened
 * @param {Fold} branch
 */
export function openHotPath(opened, branch) {
  for (let left = MOST_OPENED_AT_ONCE; left && branch.children.length; left--) {
    opened.add(branch);
    if (branch.children[0].total <= branch.total / 2) break;
    branch = branch.children[0];
  }
  return opened;
}

/**
 * The paths to some heavy matches. They are sought in a tree of just the samples that match, where
 * nearly every way leads to one, however far out it lies.
 * @param {import("./main.js").View} view
 * @param {import("./sums.js").Matches} matches
 */
function pathsToMatches(view, matches) {
  const paths = [];
  const waiting = [plantTree(view.profile, sumsOfMatches(view, matches), state.invert, view.start)];
  for (let left = MOST_SEARCHED; left > 0 && waiting.length && paths.length < MOST_REVEALED; ) {
    let branch = /** @type {Fold} */ (waiting.sort((a, b) => a.total - b.total).pop());
    for (; !matches.functions[branch.func] && branch.children.length; left--) {
      waiting.push(...branch.children.slice(1, MOST_REVEALED));
      branch = branch.children[0];
    }
    if (matches.functions[branch.func]) paths.push(branch.path);
  }
  return paths;
}

/**
 * @param {Fold} root
 * @param {number[]} list
 */
function unlistFolds(root, list) {
  const opened = new Set([root]);
  /** @type {(Fold | undefined)[]} A branch may be gone with the samples that it had. */
  const path = [root];
  for (const func of list) {
    const above = path[path.length - 1];
    const branch = above && above.children.find((child) => child.func === func);
    if (branch) opened.add(branch);
    if (func === CLOSE) path.pop();
    else path.push(branch);
  }
  return opened;
}

/**
 * @param {Fold} root
 * @param {Set<Fold>} opened
 */
export function listFolds(root, opened) {
  const list = [];
  for (const waiting = /** @type {(Fold | null)[]} */ ([root]); waiting.length; ) {
    const branch = waiting.pop();
    if (branch !== root) list.push(branch ? branch.func : CLOSE);
    if (branch) waiting.push(null, ...branch.children.filter((child) => opened.has(child)));
  }
  while (list.length > 1 && list[list.length - 1] === CLOSE) list.pop();
  return list;
}

/**
 * What the user has opened; or else the way to the matches, or the hot path.
 * @param {import("./main.js").View} view
 * @returns {{opened: Set<Fold>, firstMatch?: Fold}}
 */
export function currentFolds(view) {
  const { root, matches } = view;
  const opened = unlistFolds(root, state.open);
  if (opened.size > 1 || state.open[0] === CLOSE) return { opened };
  const found = matches ? pathsToMatches(view, matches).map((path) => root.follow(path)) : [];
  for (const branch of found) for (let at = branch.parent; at; at = at.parent) opened.add(at);
  return { opened: found.length ? opened : openHotPath(opened, root), firstMatch: found[0] };
}
