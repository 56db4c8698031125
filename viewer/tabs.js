// The tabs, and where the keyboard's focus rests.
import { byId, handleKey } from "./dom.js";
import { change, state } from "./state.js";

const TAB_NAMES = ["flame", "tree", "functions", "marks", "recording"];

/** @param {import("./profile.js").Profile} profile */
export function tabsOf({ marks }) {
  return TAB_NAMES.filter((name) => name !== "marks" || marks.length);
}

/** @param {import("./profile.js").Profile} profile */
export function currentTab(profile) {
  return tabsOf(profile).includes(state.tab) ? state.tab : "flame";
}

export function focusPanel() {
  const shown = "#panels > [tabindex]:not([hidden]), #panels > :not([hidden]) .rows";
  /** @type {HTMLElement} */ (document.querySelector(shown)).focus();
}

/** @param {string} tab */
export function showTab(tab) {
  change({ tab });
  focusPanel();
}

export class Tabs {
  /** @param {import("./main.js").View} view */
  constructor({ profile }) {
    const names = (this.names = tabsOf(profile));
    /** @param {number} index */
    const moveTo = (index) => {
      const tab = names[(index + names.length) % names.length];
      change({ tab }, "tabs");
      byId(`tab-${tab}`).focus();
    };
    for (const name of TAB_NAMES) {
      const [control, index] = [byId(`tab-${name}`), names.indexOf(name)];
      control.hidden = index < 0;
      control.addEventListener("click", () => showTab(name));
      control.addEventListener("keydown", (event) =>
        handleKey(event, {
          ArrowLeft: () => moveTo(index - 1),
          ArrowRight: () => moveTo(index + 1),
          Home: () => moveTo(0),
          End: () => moveTo(-1),
        })
      );
    }
  }

  /** @param {import("./main.js").View} view */
  render({ tab }) {
    for (const name of this.names) {
      byId(`tab-${name}`).setAttribute("aria-selected", `${name === tab}`);
      byId(`tab-${name}`).tabIndex = name === tab ? 0 : -1;
      byId(name).hidden = name !== tab;
    }
  }
}
