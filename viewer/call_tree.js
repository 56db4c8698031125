// The flame graph's tree as a table whose rows fold.
import { byId, element } from "./dom.js";
import { formatAmount, formatSamples } from "./format.js";
import { countTitle, functionLabel, shareMeter } from "./labels.js";
import { remember } from "./remember.js";
import { change, state } from "./state.js";
import { Table } from "./table.js";

const INDENT = 10;
/** Deeper rows start again from the left, so that names stay in sight. */
const MOST_INDENTS = 40;
const MOST_OPENED_AT_ONCE = 24;
const MOST_SEARCHED = 3000;
const MOST_REVEALED = 8;

/** @typedef {import("./branches.js").Branch} TreeBranch */

export class CallTree {
  /** @param {import("./main.js").View} view */
  constructor(view) {
    this.view = view;
    /** @type {Set<TreeBranch>} */
    this.opened = new Set();
    /** @type {TreeBranch | null} */
    this.cursor = null;
    const number = { width: "84px", style: "number" };
    /** @type {import("./table.js").Column<TreeBranch>[]} */
    const columns = [
      { ...number, title: "Total %", cell: (branch) => shareMeter(this.view, branch.total) },
      { ...number, title: "Self %", cell: (branch) => shareMeter(this.view, selfOf(branch)) },
      { ...number, title: "Total", cell: ({ total }) => formatAmount(total, this.view.event) },
      {
        ...number,
        title: countTitle(view),
        cell: (branch) => formatSamples(branch.samples, this.view.event),
      },
      { title: "Function", width: "minmax(120px, 5fr)", cell: (branch) => this.label(branch) },
      {
        title: "Module",
        width: "minmax(130px, 1fr)",
        style: "faint",
        cell: (branch) => view.profile.functions[branch.func].module,
      },
    ];
    this.table = new Table(byId("tree"), columns, {
      visit: (branch) => this.visit(branch),
      click: (branch, event) => {
        const isOnArrow = /** @type {Element} */ (event.target).matches(".arrow");
        if (isOnArrow || event.detail === 2) this.toggle(branch);
        else this.visit(branch);
      },
      keys: (branch) => {
        const isOpen = this.opened.has(branch);
        const parent = branch.parent && branch.depth > 1 ? branch.parent : branch;
        return {
          Enter: () => this.toggle(branch),
          ArrowLeft: () => (isOpen ? this.toggle(branch) : this.visit(parent)),
          ArrowRight: () => (isOpen ? this.visit(branch.children[0]) : this.toggle(branch)),
        };
      },
    });
    this.openHotPath(view.root);
  }

  /** @param {TreeBranch} branch */
  label(branch) {
    const fold = !branch.children.length ? "" : this.opened.has(branch) ? " open" : " closed";
    const label = functionLabel(this.view, branch.func, branch.isInlined);
    label.prepend(element("span", `arrow${fold}`));
    label.style.paddingLeft = `${((branch.depth - 1) % MOST_INDENTS) * INDENT}px`;
    return label;
  }

  /**
   * Opens a branch, and goes on down for as long as one child has most of the weight.
   * @param {TreeBranch} branch
   */
  openHotPath(branch) {
    for (let left = MOST_OPENED_AT_ONCE; left && branch.children.length; left--) {
      this.opened.add(branch);
      if (branch.children[0].total <= branch.total / 2) break;
      branch = branch.children[0];
    }
  }

  /** @param {TreeBranch} branch */
  toggle(branch) {
    if (!this.opened.delete(branch)) this.openHotPath(branch);
    this.visit(branch);
  }

  /** @param {TreeBranch} branch */
  visit(branch) {
    this.cursor = branch;
    change({ func: branch.func });
  }

  /**
   * Keeps open in a new tree what was open in the old one.
   * @param {TreeBranch} root
   */
  moveToTree(root) {
    const twins = [...this.opened].map((branch) => root.follow(branch.path));
    this.opened = new Set(twins.filter((twin) => twin.children.length));
    this.cursor = this.cursor && root.follow(this.cursor.path);
    if (this.opened.size < 2) this.openHotPath(root);
  }

  /**
   * Opens the way to the heaviest matches, and to nothing else.
   * @param {TreeBranch} root
   * @param {import("./sums.js").Matches} matches
   */
  reveal(root, matches) {
    const found = [];
    const waiting = [root];
    for (let left = MOST_SEARCHED; left && waiting.length && found.length < MOST_REVEALED; left--) {
      const heaviest = waiting.reduce(
        (best, { total }, i) => (total > waiting[best].total ? i : best),
        0
      );
      const [branch] = waiting.splice(heaviest, 1);
      if (matches.functions[branch.func]) found.push(branch);
      else for (const child of branch.children.slice(0, MOST_SEARCHED)) waiting.push(child);
    }
    if (!found.length) return;
    this.opened.clear();
    for (const branch of found)
      for (let at = branch.parent; at; at = at.parent) this.opened.add(at);
    this.cursor = found[0];
  }

  /** @param {import("./main.js").View} view */
  render(view) {
    const { root, matches } = view;
    if (root !== this.view.root) this.moveToTree(root);
    remember("revealed", [matches], () => matches && this.reveal(root, matches));
    this.view = view;
    const rows = [];
    for (const waiting = [view.root]; waiting.length; ) {
      const branch = /** @type {TreeBranch} */ (waiting.pop());
      if (branch.parent) rows.push(branch);
      if (!this.opened.has(branch)) continue;
      for (let i = branch.children.length; i--; ) waiting.push(branch.children[i]);
    }
    this.table.show(rows, (branch) => branch === this.cursor);
  }
}

/**
 * Inverted, the sampled functions are the top rows, unless the tree starts at one of their callers.
 * @param {TreeBranch} branch
 */
function selfOf(branch) {
  if (!state.invert) return branch.self;
  return branch.depth === 1 && state.focus < 0 ? branch.total : 0;
}
