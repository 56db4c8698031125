// What --focus, --ignore and --hide would leave of a profile, by the rules of
// src/engine/stack_filter.c.
import { Kind } from "./profile.js";

/** @typedef {Record<"focus" | "ignore" | "hide", number[]>} FrameFilters */

/**
 * The command knows only names, so a function stands for its namesakes too.
 * @param {import("./profile.js").Func[]} functions
 * @param {number[]} chosen
 */
function namesakesOf(functions, chosen) {
  const names = new Set(chosen.map((func) => functions[func].bareName));
  return functions.map(
    ({ kind, bareName, sourceName }) =>
      kind !== Kind.HEADING && (names.has(bareName) || names.has(sourceName))
  );
}

/**
 * For each node, whether its stack has one of the functions.
 * @param {import("./profile.js").Profile["nodes"]} nodes
 * @param {ArrayLike<number | boolean>} isWanted by function
 */
export function stacksWith({ count, func, parent }, isWanted) {
  const has = new Uint8Array(count);
  for (let node = 1; node < count; node++) {
    has[node] = Number(isWanted[func[node]]) | has[parent[node]];
  }
  return has;
}

/**
 * Gives a tree without some functions, and for each old node the one that now has its samples.
 * @param {import("./profile.js").Profile} profile
 * @param {boolean[]} isHidden by function
 */
function withoutFrames({ nodes, functions, hiddenMarker }, isHidden) {
  const [func, end, parent, place, heirs, owners] = [0, 1, 2, 3, 4, 5].map(
    () => new Int32Array(nodes.count)
  );
  const hasCode = new Uint8Array(nodes.count);
  let count = 0;
  /** @type {(added: number, above: number, where: number) => number} */
  const add = (added, above, where) => {
    [func[count], parent[count], place[count], end[count]] = [added, above, where, count + 1];
    return count++;
  };
  add(nodes.func[0], -1, nodes.place[0]);
  for (let node = 1; node < nodes.count; node++) {
    const isCode = functions[nodes.func[node]].kind < Kind.MARKER;
    const above = heirs[nodes.parent[node]];
    if (isCode && isHidden[nodes.func[node]]) {
      heirs[node] = above;
      // A stack that has nothing left still has its cost.
      owners[node] = hasCode[above] ? above : add(hiddenMarker, above, nodes.place[0]);
    } else {
      heirs[node] = owners[node] = add(nodes.func[node], above, nodes.place[node]);
      hasCode[heirs[node]] = hasCode[above] | Number(isCode);
    }
  }
  for (let node = count - 1; node > 0; node--) {
    end[parent[node]] = Math.max(end[parent[node]], end[node]);
  }
  return { nodes: { count, func, end, parent, place }, owners };
}

/**
 * The rows that are dropped keep their numbers, but belong to no event.
 * @param {import("./profile.js").Profile} profile
 * @param {FrameFilters} filters
 * @returns {import("./profile.js").Profile}
 */
export function filterFrames(profile, { focus, ignore, hide }) {
  if (!focus.length && !ignore.length && !hide.length) return profile;
  const { functions, rows } = profile;
  const [isFocused, isIgnored] = [focus, ignore].map((chosen) =>
    stacksWith(profile.nodes, namesakesOf(functions, chosen))
  );
  const event = rows.event.map((number, row) =>
    isIgnored[rows.node[row]] || (focus.length && !isFocused[rows.node[row]]) ? -1 : number
  );
  const { nodes, owners } = withoutFrames(profile, namesakesOf(functions, hide));
  return { ...profile, nodes, rows: { ...rows, event, node: rows.node.map((old) => owners[old]) } };
}
