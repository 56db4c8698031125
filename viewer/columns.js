// The large tables, as src/sink/export/html/columns.c writes them.

/** @typedef {ReturnType<typeof readColumns>} Columns */

/** @param {Uint8Array} bytes */
export function readColumns(bytes) {
  let next = 0;
  /**
   * By arithmetic, as JavaScript's bit operations stop at 32 bits.
   * @template {Int32Array | Float64Array} Numbers
   * @param {Numbers} numbers
   */
  const fill = (numbers) => {
    let at = next;
    for (let i = 0; i < numbers.length; i++) {
      const first = bytes[at++];
      let size = (first & 127) >> 1;
      for (let byte = first, scale = 64; byte > 127; scale *= 128) {
        byte = bytes[at++];
        size += (byte & 127) * scale;
      }
      numbers[i] = first & 1 ? -size - 1 : size;
    }
    next = at;
    return numbers;
  };
  const count = () => fill(new Int32Array(1))[0];
  const small = () => fill(new Int32Array(count()));
  const large = () => fill(new Float64Array(count()));
  const changes = () => {
    const numbers = large();
    for (let i = 1; i < numbers.length; i++) numbers[i] += numbers[i - 1];
    return numbers;
  };
  return {
    /** Lines of functions. An unknown file is -1. */
    sites: { func: small(), file: small(), line: small() },
    /** The tree of all stacks, depth first. A place is twice a site, plus one if it is inlined. */
    nodes: { place: small(), size: small() },
    /** The sums of like samples. */
    rows: { event: small(), thread: small(), node: small(), samples: large(), weight: large() },
    samples: { time: changes(), weight: changes(), row: small() },
    /** The samples that are allocations. A lifetime is -1 if the block outlasts the recording. */
    blocks: { sample: changes(), count: large(), lifetime: large() },
  };
}
