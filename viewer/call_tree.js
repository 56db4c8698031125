// The flame graph's tree as a table whose rows fold.
import { CHANGE_WIDTH, changeLabel, sideColumns } from "./changes.js";
import { byId, element } from "./dom.js";
import { currentFolds, listFolds, openHotPath } from "./folds.js";
import { clamp, formatAmount, formatSamples } from "./format.js";
import { countTitle, functionLabel, hinter, shareMeter, whyNoTree } from "./labels.js";
import { remember } from "./remember.js";
import { change, state } from "./state.js";
import { FIGURE_WIDTH, Table } from "./table.js";

/** There are ten indents for so many pixels. Deeper rows start again from the left, and say so. */
const WIDTH_PER_TEN_INDENTS = 400;

/** @typedef {import("./branches.js").Branch} TreeBranch */
/** @typedef {import("./table.js").Column<TreeBranch>} TreeColumn */

/**
 * @param {import("./comparison.js").Comparison} comparison
 * @returns {TreeColumn[]}
 */
function changeColumns({ nodes }) {
  /** @param {TreeBranch} branch */
  const changeOf = ({ node }) => nodes[node][2];
  /** @param {TreeBranch} branch */
  const cell = (branch) => changeLabel(changeOf(branch));
  return [...sideColumns(changeOf), { title: "Total", width: CHANGE_WIDTH, style: "number", cell }];
}

export class CallTree {
  /** @param {import("./main.js").View} view */
  constructor(view) {
    this.view = view;
    /** @type {Set<TreeBranch>} */
    this.opened = new Set();
    this.panel = byId("tree");
    this.indents = 10;
    new ResizeObserver(([{ contentRect }]) => {
      this.indents = 10 * clamp(Math.round(contentRect.width / WIDTH_PER_TEN_INDENTS), 1, 4);
      this.table.list.paint();
    }).observe(this.panel);
    const { comparison } = view.profile;
    /** @type {TreeColumn[]} */
    const columns = [
      ...(comparison ? changeColumns(comparison) : this.figureColumns()),
      { title: "Function", width: "minmax(120px, 5fr)", cell: (branch) => this.label(branch) },
      {
        title: "Module",
        width: "minmax(130px, 1fr)",
        style: "faint",
        isMinor: true,
        cell: (branch) => view.profile.functions[branch.func].module,
      },
    ];
    this.table = new Table(this.panel, columns, {
      visit: (branch) => this.visit(branch, "cursor"),
      click: (branch, event) => {
        const isOnArrow = /** @type {Element} */ (event.target).matches(".arrow");
        if (isOnArrow || event.detail === 2) this.toggle(branch);
        else this.visit(branch);
      },
      keys: (branch) => {
        const isOpen = this.opened.has(branch);
        const parent = branch.parent && branch.depth > 1 ? branch.parent : branch;
        /** @param {TreeBranch} next */
        const moveTo = (next) => this.visit(next, "cursor");
        return {
          Enter: () => this.toggle(branch),
          ArrowLeft: () => (isOpen ? this.toggle(branch) : moveTo(parent)),
          ArrowRight: () => (isOpen ? moveTo(branch.children[0]) : this.toggle(branch)),
        };
      },
    });
  }

  /** @returns {TreeColumn[]} */
  figureColumns() {
    const number = { width: FIGURE_WIDTH, style: "number" };
    const minor = { ...number, isMinor: true };
    return [
      { ...number, title: "Total %", cell: (branch) => shareMeter(this.view, branch.total) },
      { ...number, title: "Self %", cell: (branch) => shareMeter(this.view, selfOf(branch)) },
      { ...minor, title: "Total", cell: ({ total }) => formatAmount(total, this.view.event) },
      {
        ...minor,
        title: countTitle(this.view),
        cell: (branch) => formatSamples(branch.samples, this.view.event),
      },
    ];
  }

  /** @param {TreeBranch} branch */
  label(branch) {
    const { func, depth, parent, children } = branch;
    const siblings = parent ? parent.children.map((child) => child.func) : [];
    const hint = hinter(this.view, siblings)(func);
    const label = functionLabel(this.view, func, hint, branch.isInlined);
    const fold = !children.length ? "" : this.opened.has(branch) ? " open" : " closed";
    label.prepend(element("span", `arrow${fold}`));
    const indents = (depth - 1) % this.indents;
    label.style.setProperty("--indents", `${indents}`);
    if (depth > this.indents) {
      const wrapped = element("span", "wrapped", `+${depth - 1 - indents}`);
      wrapped.title = `At depth ${depth}`;
      label.prepend(wrapped);
    }
    return label;
  }

  /** @param {TreeBranch} branch */
  toggle(branch) {
    this.opened = new Set(this.opened);
    if (!this.opened.delete(branch)) openHotPath(this.opened, branch);
    this.visit(branch);
  }

  /** @param {TreeBranch} branch */
  visit(branch, gesture = "") {
    const open = listFolds(this.view.root, this.opened);
    change({ open, row: branch.path, func: branch.func }, gesture);
  }

  /** @param {import("./main.js").View} view */
  render(view) {
    this.view = view;
    const { root, matches } = view;
    const folds = remember("folds", [root, matches, `${state.open}`], () => currentFolds(view));
    this.opened = folds.opened;
    const rows = [];
    for (const waiting = [root]; waiting.length; ) {
      const branch = /** @type {TreeBranch} */ (waiting.pop());
      if (branch.parent) rows.push(branch);
      if (!this.opened.has(branch)) continue;
      for (let i = branch.children.length; i--; ) waiting.push(branch.children[i]);
    }
    const cursor = state.row.length ? root.follow(state.row) : folds.firstMatch;
    this.table.show(rows, (branch) => branch === cursor);
    return whyNoTree(view);
  }
}

/**
 * Inverted, the sampled functions are the top rows, unless the tree starts at one of their callers.
 * @param {TreeBranch} branch
 */
function selfOf(branch) {
  if (!state.invert) return branch.self;
  return branch.depth === 1 && state.start < 0 ? branch.total : 0;
}
