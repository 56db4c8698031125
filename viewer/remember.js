// Keeps the last of each costly value.

/** @type {Map<string, {inputs: unknown[], value: unknown}>} */
const remembered = new Map();

/**
 * Works a value out again only when one of its inputs has changed.
 * @template Value
 * @param {string} name
 * @param {unknown[]} inputs
 * @param {() => Value} make
 */
export function remember(name, inputs, make) {
  const last = remembered.get(name);
  if (last && last.inputs.every((input, i) => input === inputs[i]))
    return /** @type {Value} */ (last.value);
  const value = make();
  remembered.set(name, { inputs, value });
  return value;
}
