// The colours of frames. The kind of code sets the hue, which within user code varies by module.

/** By kind: hue, how far it varies, saturation, and how far it stands out from the background. */
const HUES = [
  [192, 72, 76, 18],
  [24, 14, 92, 23],
  [112, 36, 46, 24],
  [220, 0, 5, 15],
  [0, 0, 85, 24],
  [220, 0, 16, 6],
];
/** The same by language, which overrules the kind. */
const LANGUAGE_HUES = [null, [50, 8, 80, 24], [140, 16, 52, 24], [300, 20, 52, 20]];
const INLINED_STRENGTH = 7;

/**
 * From 0 to 1.
 * @param {string} text
 */
function scatter(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32;
}

export class Palette {
  /** @param {boolean} isDark */
  constructor(isDark) {
    this.isDark = isDark;
    /** @type {Map<import("./profile.js").Func, string>[]} Of called and of inlined frames. */
    this.known = [new Map(), new Map()];
    const style = getComputedStyle(document.documentElement);
    /** @param {string} name */
    const variable = (name) => style.getPropertyValue(name).trim();
    this.font = variable("--font");
    this.text = variable("--text");
    this.faint = variable("--faint");
    this.faded = variable("--faded");
    this.accent = variable("--accent");
    this.match = variable("--match");
  }

  /**
   * @param {number} hue
   * @param {number} saturation
   * @param {number} strength how far it stands out from the background
   */
  ofStrength(hue, saturation, strength) {
    const lightness = this.isDark ? 13 + strength : 99 - strength;
    return `hsl(${hue}, ${saturation * (this.isDark ? 0.66 : 1)}%, ${lightness}%)`;
  }

  /**
   * @param {number} kind
   * @param {boolean} isInlined
   * @param {number} hueShift from 0 to 1
   * @param {number} shade from 0 to 1
   * @param {number} language
   */
  ofKind(kind, isInlined = false, hueShift = 0.3, shade = 0.5, language = 0) {
    const [hue, spread, saturation, usual] = LANGUAGE_HUES[language] || HUES[kind];
    const strength = (isInlined ? INLINED_STRENGTH : usual) + 6 * shade;
    return this.ofStrength(hue + spread * hueShift, saturation, strength);
  }

  /** @param {number} tint from -1 for a large fall to 1 for a large rise */
  ofChange(tint) {
    const [hue, saturation] = !tint ? [220, 8] : tint > 0 ? [4, 88] : [214, 85];
    return this.ofStrength(hue, saturation, 12 + 25 * Math.abs(tint));
  }

  /** @param {number} language */
  ofLanguage(language) {
    return this.ofKind(0, false, 0.3, 0.5, language);
  }

  /**
   * @param {import("./profile.js").Func} func
   * @param {boolean} isInlined
   */
  ofFunction(func, isInlined = false) {
    const known = this.known[Number(isInlined)];
    const color =
      known.get(func) ||
      this.ofKind(func.kind, isInlined, scatter(func.module), scatter(func.name), func.language);
    known.set(func, color);
    return color;
  }
}
