// Making and finding elements. Text only ever enters the page as text nodes, never as markup.

/** A shorter bar would be a speck. */
const LEAST_METERED = 0.04;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {(Node | string)[]} children
 */
export function button(className, action, ...children) {
  const made = element("button", className, ...children);
  made.addEventListener("click", action);
  return made;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Leaves the page alone if it says so already, which saves laying it out again.
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** @param {Element} target */
export function middleOf(target) {
  const { x, y, width, height } = target.getBoundingClientRect();
  return { clientX: x + width / 2, clientY: y + height / 2 };
}

/**
 * Moves a floating element beside a point of the window, on whichever side has room.
 * @param {HTMLElement} floating
 * @param {{clientX: number, clientY: number}} point
 * @param {number} gap
 */
export function placeBeside(floating, { clientX, clientY }, gap) {
  /** @type {(at: number, size: number, room: number) => number} */
  const place = (at, size, room) =>
    at + gap + size <= room ? at + gap : Math.max(0, at - gap - size);
  const x = place(clientX, floating.offsetWidth, innerWidth);
  const y = place(clientY, floating.offsetHeight, innerHeight);
  floating.style.transform = `translate(${x}px, ${y}px)`;
}

/**
 * A figure with a bar behind it.
 * @param {string} text
 * @param {number} part from 0 to 1
 */
export function meter(text, part) {
  const made = element("span", "meter", text);
  made.style.setProperty("--part", `${part < LEAST_METERED ? 0 : 100 * part}%`);
  return made;
}

/**
 * Clears a canvas and gives it the screen's own resolution. Sizes are in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshContext(canvas, width, height) {
  const scale = window.devicePixelRatio;
  canvas.width = Math.round(width * scale);
  canvas.height = Math.round(height * scale);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(scale, scale);
  return Object.assign(context, { textRendering: "optimizeSpeed" }); // which is without ligatures
}

/**
 * Runs the action that `actions` has for the key, unless the browser's own shortcuts may be meant.
 * @param {KeyboardEvent} event
 * @param {Record<string, () => void>} actions
 */
export function handleKey(event, actions) {
  const action = actions[event.key];
  const isShortcut =
    !event.getModifierState("AltGraph") && (event.ctrlKey || event.metaKey || event.altKey);
  if (!action || isShortcut || event.defaultPrevented) return;
  event.preventDefault();
  action();
}
