// Spins at one place in the tier that is asked for, and prints the stack that V8 gives there.
// It needs --allow-natives-syntax. The arguments are the tier and the milliseconds to spin for.
"use strict";
const fs = require("fs");
const vm = require("vm");
const { leave } = require("./leave.js");
const { elsewhere } = require("./elsewhere.js");
const [tier, milliseconds] = process.argv.slice(2);
const natives = (call) => new Function("f", `return %${call}(f)`);

function announce() {
  Error.stackTraceLimit = 100;
  Error.prepareStackTrace = (_, sites) =>
    sites.slice(1).map((site) => [site.getFunctionName(), site.getFileName(), site.getLineNumber()]);
  const { stack } = new Error();
  fs.writeSync(1, JSON.stringify([stack, String(process.hrtime.bigint())]) + "\n");
  return process.cpuUsage().user + 1000 * Number(milliseconds);
}

// It is all on one line, so that every sample has the line of the call to announce().
// prettier-ignore
function spin(isReal) { let x = 1; for (const end = isReal ? announce() : 0; isReal && process.cpuUsage().user < end; ) for (let i = 0; i < 1e6; i++) x = (x * 3 + i) | 0; if (isReal) leave(); return x; }

class Shape {
  constructor(isReal) {
    this.area = spin(isReal);
  }
}

function größe𝒳(isReal) {
  const shape = new Shape(isReal);
  return shape.area + 1;
}

const table = {};
table.inferred = function (isReal) {
  let sum = 0;
  [1].forEach((each) => {
    sum += each + elsewhere(größe𝒳, isReal);
  });
  return sum;
};

function recurse(depth, isReal) {
  if (!depth) return table.inferred(isReal) + 1;
  return recurse(depth - 1, isReal) + 1;
}

function outer(isReal) {
  return recurse(2, isReal) + 1;
}

const all = [outer, recurse, table.inferred, elsewhere, größe𝒳, Shape];
all.forEach(natives(tier === "optimized" ? "PrepareFunctionForOptimization" : "NeverOptimizeFunction"));
// Were it inlined, its first real call would deoptimize its callers.
natives("NeverOptimizeFunction")(spin);
for (let i = 0; i < 20; i++) outer(false);
if (tier === "baseline") [...all, spin].forEach(natives("CompileBaseline"));
if (tier === "optimized") all.forEach(natives("OptimizeFunctionOnNextCall"));
outer(false);

// C++ stands between this script and that one.
globalThis.start = () => outer(true);
vm.runInThisContext("\r\n\r\nstart()", { filename: "/made/up.js", lineOffset: 10 });
