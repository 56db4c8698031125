// Makes functions that are optimized, run for a while and are collected, so that later ones get
// their addresses. Each is reached through closures that die young. It prints when each one ran.
import vm from "vm";
import { leave } from "./leave.js";

const spans = {};
for (let round = 0; round < 30; round++) {
  const name = `work${round}`;
  const make = vm.runInThisContext(
    `(n) => function ${name}() { let a; for (let i = 0; i < n; i++) a = [i, a && a[0]]; return a; }`
  );
  const start = process.hrtime.bigint();
  for (const end = Date.now() + 15; Date.now() < end; ) make(5000)();
  spans[name] = [String(start), String(process.hrtime.bigint())];
  globalThis.gc();
}
console.log(JSON.stringify(spans));
leave();
