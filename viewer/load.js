// Reading the page's data: JSON, and for a profile a NUL and its columns.
import { readColumns } from "./columns.js";
import { unfoldComparison } from "./comparison.js";
import { unfold } from "./profile.js";

/**
 * @param {string} base64
 * @returns {Uint8Array}
 */
function decodeBase64(base64) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {string} base64 */
export async function loadProfile(base64) {
  const packed = new Blob([decodeBase64(base64)]).stream();
  const stream = packed.pipeThrough(new window.DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = bytes.indexOf(0);
  const data = JSON.parse(new TextDecoder().decode(end < 0 ? bytes : bytes.subarray(0, end)));
  return end < 0 ? unfoldComparison(data) : unfold(data, readColumns(bytes.subarray(end + 1)));
}
