// In all current browsers, but not yet in the types of Debian 12's TypeScript.
interface Window {
  DecompressionStream: new (format: "gzip") => TransformStream<Uint8Array, Uint8Array>;
}

// Only in recent ones.
interface Uint8ArrayConstructor {
  fromBase64?: (text: string) => Uint8Array;
}
