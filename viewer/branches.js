// The tree that the flame graph and the call tree show. It grows only where it is looked at: whole,
// an inverted tree would have a branch for nearly every frame of every stack.

/**
 * Tells a branch's children what they are made of.
 * @typedef {(members: number[], add: Adder) => void} Grower
 * @typedef {(node: number, weight: number, samples: number) => number[]} Adder gives the members of
 *   the child that the node belongs to, for the grower to add to
 */

export class Branch {
  /**
   * @param {Branch | null} parent
   * @param {number} func
   * @param {{nodes: import("./profile.js").Profile["nodes"], grow: Grower}} tree
   */
  constructor(parent, func, tree) {
    this.parent = parent;
    this.func = func;
    this.tree = tree;
    /** One of the nodes that it stands for. */
    this.node = 0;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** The weight of all that lies to its left. */
    this.start = 0;
    this.total = 0;
    this.samples = 0;
    /** Wherever it was seen. */
    this.isInlined = parent !== null;
    /** @type {number[]} What the grower needs to find its children. */
    this.members = [];
    /** @type {Branch[] | null} */
    this.grown = null;
  }

  /** Heaviest first. */
  get children() {
    return this.grown || (this.grown = this.growChildren());
  }

  /** The weight that ends here. */
  get self() {
    return this.children.reduce((left, child) => left - child.total, this.total);
  }

  /** The functions that lead to it from the root. */
  get path() {
    const path = [];
    for (let at = /** @type {Branch} */ (this); at.parent; at = at.parent) path.push(at.func);
    return path.reverse();
  }

  /**
   * Follows a path for as far as it exists.
   * @param {number[]} path
   */
  follow(path) {
    let at = /** @type {Branch} */ (this);
    for (const func of path) {
      const child = at.children.find((each) => each.func === func);
      if (!child) break;
      at = child;
    }
    return at;
  }

  growChildren() {
    const { func, place } = this.tree.nodes;
    /** @type {Map<number, Branch>} */
    const byFunction = new Map();
    this.tree.grow(this.members, (node, weight, samples) => {
      let child = byFunction.get(func[node]);
      if (!child) byFunction.set(func[node], (child = new Branch(this, func[node], this.tree)));
      child.node = node;
      child.total += weight;
      child.samples += samples;
      if (!(place[node] & 1)) child.isInlined = false;
      return child.members;
    });
    this.members = [];
    const children = [...byFunction.values()].sort((a, b) => b.total - a.total || a.func - b.func);
    let start = this.start;
    for (const child of children) {
      child.start = start;
      start += child.total;
    }
    return children;
  }
}

/**
 * From callers to callees. Members are nodes; the root has none.
 * @param {import("./profile.js").Profile["nodes"]} nodes
 * @param {import("./sums.js").Sums} sums
 * @param {number} first
 * @returns {Grower}
 */
function downwards({ count, func, end }, { total, totalSamples }, first) {
  return (members, add) => {
    /** @param {number} node */
    const take = (node) =>
      totalSamples[node] && add(node, total[node], totalSamples[node]).push(node);
    for (const member of members) {
      for (let child = member + 1; child < end[member]; child = end[child]) take(child);
    }
    for (let node = 1; !members.length && node < count; ) {
      const isStart = first < 0 || func[node] === first;
      if (isStart) take(node);
      node = isStart ? end[node] : node + 1;
    }
  };
}

/**
 * Moves each node's own weight up to the nearest node of the function `first`, or else to the root.
 * @param {import("./profile.js").Profile["nodes"]} nodes
 * @param {Float64Array} own
 * @param {number} first
 */
function gatherAt({ count, func, parent }, own, first) {
  const gathered = own.slice();
  for (let node = count - 1; node > 0; node--) {
    if (func[node] === first) continue;
    gathered[parent[node]] += gathered[node];
    gathered[node] = 0;
  }
  return gathered;
}

/**
 * From callees to callers. Members come in pairs: the node reached, and the one set out from.
 * @param {import("./profile.js").Profile["nodes"]} nodes
 * @param {import("./sums.js").Sums} sums
 * @param {number} first
 * @returns {Grower}
 */
function upwards(nodes, sums, first) {
  const [weights, samples] = [sums.self, sums.selfSamples].map((own) =>
    first < 0 ? own : gatherAt(nodes, own, first)
  );
  return (members, add) => {
    for (let i = 0; i < members.length; i += 2) {
      const caller = nodes.parent[members[i]];
      const origin = members[i + 1];
      if (caller) add(caller, weights[origin], samples[origin]).push(caller, origin);
    }
    for (let node = 1; !members.length && node < nodes.count; node++) {
      if (samples[node]) add(node, weights[node], samples[node]).push(node, node);
    }
  };
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {import("./sums.js").Sums} sums
 * @param {boolean} isInverted
 * @param {number} first the function to start at; -1 for none
 */
export function plantTree({ nodes }, sums, isInverted, first) {
  const grow = (isInverted ? upwards : downwards)(nodes, sums, first);
  const root = new Branch(null, nodes.func[0], { nodes, grow });
  for (const child of root.children) {
    root.total += child.total;
    root.samples += child.samples;
  }
  return root;
}
