// What the colours of frames mean.
import { byId, element } from "./dom.js";
import { swatch } from "./labels.js";
import { Kind, LANGUAGES } from "./profile.js";

/** @param {import("./main.js").View} view */
function keysOfCode({ profile, palette }) {
  const used = new Set(profile.functions.map(({ language }) => language));
  const languages = [...used].filter(Boolean).sort();
  return [
    ["user", palette.ofKind(Kind.USER)],
    ["inlined", palette.ofKind(Kind.USER, true)],
    ["kernel", palette.ofKind(Kind.KERNEL)],
    ["JIT", palette.ofKind(Kind.JIT)],
    ...languages.map((each) => [LANGUAGES[each], palette.ofLanguage(each)]),
    ["no name", palette.ofKind(Kind.UNNAMED)],
    ["truncated", palette.ofKind(Kind.MARKER)],
  ];
}

/**
 * @param {import("./main.js").View} view
 * @param {import("./comparison.js").Comparison} comparison
 */
function keysOfChanges({ palette }, { markMeaning }) {
  return [
    ["costs more", palette.ofChange(0.7)],
    ["costs less", palette.ofChange(-0.7)],
    [markMeaning ? "may be noise" : "no change", palette.ofChange(0)],
  ];
}

/** @param {import("./main.js").View} view */
export function renderLegend(view) {
  const { comparison } = view.profile;
  const keys = comparison ? keysOfChanges(view, comparison) : keysOfCode(view);
  const meaning = comparison && comparison.markMeaning;
  byId("legend").replaceChildren(
    ...keys.map(([label, color]) => element("span", "", swatch(color), label)),
    meaning ? element("span", "", `* ${meaning}`) : ""
  );
}
