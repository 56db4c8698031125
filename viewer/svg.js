// Zoom and search for the flame graphs of src/sink/export/flame.c. All that it knows, it reads from
// the picture.
import { fitName, nameMatcher } from "./names.js";

const SVG = "http://www.w3.org/2000/svg";
const XHTML = "http://www.w3.org/1999/xhtml";
const COLUMN_WIDTH = 7.3;
const BAR_TOP = 4;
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
  return { group, rect, label, start, width, y, name: `${title.textContent}`.split("\n")[0] };
});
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

const holder = add(
  SVG,
  "foreignObject",
  { x: "50%", y: BAR_TOP, width: "50%", height: 34 },
  picture
);
const bar = add(XHTML, "div", { id: "bar" }, holder);
const matched = add(XHTML, "output", { id: "matched" }, bar);
const reset = /** @type {HTMLButtonElement} */ (add(XHTML, "button", { id: "reset" }, bar));
const search = /** @type {HTMLInputElement} */ (
  add(XHTML, "input", { id: "search", type: "search", placeholder: "Search  ( / )" }, bar)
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
  if (overlap < SLACK) return;
  box.group.classList.toggle("below", box.y > zoomed.y);
  const x = `${(100 * Math.max(box.start - zoomed.start, 0)) / zoomed.width}%`;
  box.rect.setAttribute("x", x);
  box.rect.setAttribute("width", `${(100 * overlap) / zoomed.width}%`);
  const width = (pixels * overlap) / zoomed.width;
  box.rect.setAttribute("stroke", width < LEAST_EDGED_WIDTH ? "none" : "#fff");
  const columns = (width - 2 * LABEL_PADDING) / COLUMN_WIDTH;
  const text = columns < 3 ? "" : fitName(box.name, columns, (each) => each.length);
  if (!text && !box.label) return;
  box.label = box.label || add(SVG, "text", { dx: LABEL_PADDING, y: box.y + 12 }, box.group);
  box.label.setAttribute("x", x);
  box.label.textContent = text;
}

/** @param {DrawnBox} target */
function zoomTo(target) {
  zoomed = target;
  const pixels = Math.max(picture.getBoundingClientRect().width - 2 * margin, 0);
  area.setAttribute("width", `${pixels}`);
  for (const box of boxes) place(box, pixels);
  reset.hidden = zoomed === boxes[0];
}

/** A sample counts once, however many of its frames match. */
function highlight() {
  const matches = nameMatcher(search.value);
  let [share, countedUpTo] = [0, 0];
  for (const box of boxes) {
    const isMatch = search.value !== "" && box !== boxes[0] && matches(box.name);
    box.group.classList.toggle("matched", isMatch);
    if (!isMatch || box.start < countedUpTo - SLACK) continue;
    share += box.width;
    countedUpTo = box.start + box.width;
  }
  const isExact = !area.classList.contains("pruned");
  matched.textContent = search.value && `${isExact ? "" : "at least "}${share.toFixed(2)}% match`;
}

picture.removeAttribute("viewBox");
picture.setAttribute("width", "100%");
reset.textContent = "Reset zoom";
reset.addEventListener("click", () => zoomTo(boxes[0]));
search.addEventListener("input", highlight);
window.addEventListener("scroll", () => holder.setAttribute("y", `${scrollY + BAR_TOP}`));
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
