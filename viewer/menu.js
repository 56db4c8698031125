// What can be done with a function: a frame's menu.
import { button, byId, element, handleKey, placeBeside } from "./dom.js";
import { shortName } from "./names.js";
import { Kind } from "./profile.js";
import { NO_PATHS, change, state } from "./state.js";
import { hideTooltip } from "./tooltip.js";

/**
 * Starts the tree at a function.
 * @param {number} start
 * @param {boolean} invert
 */
export function graphFrom(start, invert) {
  change({ ...NO_PATHS, tab: state.tab === "tree" ? "tree" : "flame", start, invert });
}

/**
 * @param {import("./main.js").View} view
 * @param {number} func
 * @returns {[label: string, option: string, action: () => void][]}
 */
function menuChoices({ profile }, func) {
  const { kind } = profile.functions[func];
  /** @param {number[]} list */
  const added = (list) => [...new Set([...list, func])];
  const ignore = () => change({ ignore: added(state.ignore), func: -1 });
  const hide = () => change({ ...NO_PATHS, hide: added(state.hide), start: -1, func: -1 });
  /** @type {ReturnType<typeof menuChoices>} */
  const choices = [
    ["Graph its callers", "", () => graphFrom(func, true)],
    ["Graph its callees", "", () => graphFrom(func, false)],
    ["Focus on stacks that have it", "--focus", () => change({ focus: [func] })],
    ["Ignore stacks that have it", "--ignore", ignore],
    ["Hide its frames", "--hide", hide],
  ];
  // A command's name is no frame, and a stack without its marker would pass for whole.
  if (kind === Kind.HEADING || func === profile.hiddenMarker) return choices.slice(0, 2);
  return kind === Kind.MARKER ? choices.slice(0, -1) : choices;
}

/**
 * @param {import("./main.js").View} view
 * @param {number} func
 * @param {{clientX: number, clientY: number}} point
 */
export function showMenu(view, func, point) {
  const menu = /** @type {HTMLDialogElement} */ (byId("menu"));
  const items = menuChoices(view, func).map(([label, option, action]) => {
    const choose = () => {
      menu.close();
      action();
    };
    const item = button("", choose, label, element("small", "", option));
    item.setAttribute("role", "menuitem");
    return item;
  });
  /** @param {number} by */
  const step = (by) => {
    const at = items.findIndex((item) => item === document.activeElement);
    items[(at + by + items.length) % items.length].focus();
  };
  const name = shortName(view.profile.functions[func].name);
  menu.replaceChildren(element("div", "name faint", name), ...items);
  menu.onkeydown = (event) =>
    handleKey(event, { ArrowUp: () => step(-1), ArrowDown: () => step(1) });
  menu.onclick = () => menu.close();
  hideTooltip();
  menu.showModal();
  placeBeside(menu, point, 2);
}
