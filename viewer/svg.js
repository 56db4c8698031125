// Zoom and search for the flame graphs of src/sink/export/flame.c. All that it knows, it reads from
// the picture.
import { groupBy } from "./groups.js";
import { fitNeighbours } from "./namesakes.js";
import { nameMatcher } from "./search.js";

const SVG = "http://www.w3.org/2000/svg";
const XHTML = "http://www.w3.org/1999/xhtml";
const COLUMN_WIDTH = 7.3;
const BAR_HEIGHT = 58;
const LABEL_PADDING = 4;
const LEAST_EDGED_WIDTH = 3;
/** In percent. Edges are rounded to a millionth. */
const SLACK = 1e-5;

const picture = document.documentElement;
const area = /** @type {SVGSVGElement} */ (document.querySelector("#boxes"));
const margin = Number(area.getAttribute("x"));
/** Depth first. The root is at the bottom. */
const boxes = [...area.children].map((group) => {
  const [title, rect, label] = group.children;
  const [start, width, y] = ["x", "width", "y"].map((key) =>
    parseFloat(`${rect.getAttribute(key)}`)
  );
  const [name] = `${title.textContent}`.split("\n");
  return { group, rect, label, start, width, y, name, path: "", room: 0 };
});
/** @type {DrawnBox[]} */
const callers = [];
/** The boxes that have one caller. */
const families = groupBy(boxes, (box) => {
  while (callers.length && callers[callers.length - 1].y <= box.y) callers.pop();
  return callers[callers.push(box) - 2];
}).map(([, family]) => family);
/** @typedef {(typeof boxes)[number]} DrawnBox */
let zoomed = boxes[0];

/**
 * @param {string} space
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Element} parent
 */
function add(space, tag, attributes, parent) {
  const made = parent.appendChild(document.createElementNS(space, tag));
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, `${value}`);
  return made;
}

// The heading moves into a bar that stays in sight, since a tall graph opens at its root.
const holder = add(SVG, "foreignObject", { width: "100%", height: BAR_HEIGHT }, picture);
const bar = add(XHTML, "div", { id: "bar" }, holder);
for (const drawn of document.querySelectorAll("#title, #subtitle")) {
  const text = `${drawn.textContent}`;
  add(XHTML, "div", { id: drawn.id, title: text }, bar).append(text);
  drawn.remove();
}
const matched = add(XHTML, "output", { id: "matched" }, bar);
const reset = /** @type {HTMLButtonElement} */ (add(XHTML, "button", { id: "reset" }, bar));
const search = /** @type {HTMLInputElement} */ (
  add(XHTML, "input", { id: "search", type: "search", placeholder: "Text or /regexp/" }, bar)
);

/**
 * @param {DrawnBox} box
 * @param {number} pixels the width of the whole graph
 */
function place(box, pixels) {
  const overlap =
    Math.min(box.start + box.width, zoomed.start + zoomed.width) -
    Math.max(box.start, zoomed.start);
  box.group.classList.toggle("away", overlap < SLACK);
  box.room = 0;
  if (overlap < SLACK) return;
  box.group.classList.toggle("below", box.y > zoomed.y);
  const x = `${(100 * Math.max(box.start - zoomed.start, 0)) / zoomed.width}%`;
  box.rect.setAttribute("x", x);
  box.rect.setAttribute("width", `${(100 * overlap) / zoomed.width}%`);
  const width = (pixels * overlap) / zoomed.width;
  box.rect.setAttribute("stroke", width < LEAST_EDGED_WIDTH ? "none" : "#fff");
  box.room = (width - 2 * LABEL_PADDING) / COLUMN_WIDTH;
}

/** @param {DrawnBox[]} family */
function writeLabels(family) {
  for (const box of family) if (box.label) box.label.textContent = "";
  const wide = family.filter((box) => box.room >= 3);
  fitNeighbours(wide, (text) => text.length).forEach((text, i) => {
    const box = wide[i];
    box.label = box.label || add(SVG, "text", { dx: LABEL_PADDING, y: box.y + 12 }, box.group);
    box.label.setAttribute("x", `${box.rect.getAttribute("x")}`);
    box.label.textContent = text;
  });
}

/** @param {DrawnBox} target */
function zoomTo(target) {
  zoomed = target;
  const pixels = Math.max(picture.getBoundingClientRect().width - 2 * margin, 0);
  area.setAttribute("width", `${pixels}`);
  for (const box of boxes) place(box, pixels);
  families.forEach(writeLabels);
  reset.hidden = zoomed === boxes[0];
}

/** A sample counts once, however many of its frames match. */
function highlight() {
  const matcher = nameMatcher(search.value);
  let [share, countedUpTo] = [0, 0];
  for (const box of boxes) {
    const isMatch = matcher !== null && box !== boxes[0] && matcher.test(box.name);
    box.group.classList.toggle("matched", isMatch);
    if (!isMatch || box.start < countedUpTo - SLACK) continue;
    share += box.width;
    countedUpTo = box.start + box.width;
  }
  const isExact = !area.classList.contains("pruned");
  const found = `${isExact ? "" : "at least "}${share.toFixed(2)}% match`;
  if (!matcher || !matcher.isValid) matched.textContent = matcher ? "Bad expression" : "";
  else matched.textContent = share || !isExact ? found : "No match";
}

picture.removeAttribute("viewBox");
picture.setAttribute("width", "100%");
reset.textContent = "Reset zoom";
reset.addEventListener("click", () => zoomTo(boxes[0]));
search.addEventListener("input", highlight);
window.addEventListener("scroll", () => holder.setAttribute("y", `${scrollY}`));
window.addEventListener("resize", () => zoomTo(zoomed));
area.addEventListener("click", (event) => {
  zoomTo(boxes.find((box) => box.rect === event.target) || zoomed);
});
window.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    search.value = "";
    highlight();
    zoomTo(boxes[0]);
  } else if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus({ preventScroll: true });
  }
});
zoomTo(zoomed);
// Above the root of a deep graph, there is little but thin spikes.
scrollTo(0, Number(picture.getAttribute("height")));
