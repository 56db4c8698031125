// Runs one function after another, each the same but for its name, and has each collected. So they
// take the addresses of earlier ones. Now and then it stops the recorder, its parent, which so reads
// late. It prints when each function ran.
import fs from "fs";
import vm from "vm";

const body = "(n) { let a; for (let i = 0; i < n; i++) a = [i, a && a[0]]; return a; }";
const makers = {
  // Each call goes through a closure that dies young.
  closure(name) {
    const make = vm.runInThisContext(`() => function ${name}${body}`);
    return (n) => make()(n);
  },
  // Some versions keep such a script, and collect only its code.
  file: (name) => vm.runInThisContext(`(function ${name}${body})`, { filename: `/${name}.js` }),
};

const spans = {};
function run(name, milliseconds) {
  const work = makers[process.argv[2]](name);
  const start = process.hrtime.bigint();
  for (const end = Date.now() + milliseconds; Date.now() < end; ) work(5000);
  spans[name] = [String(start), String(process.hrtime.bigint())];
}

run("first", 500);
for (let round = 10; round < 70; round++) {
  globalThis.gc();
  if (round % 10 === 2) process.kill(process.ppid, "SIGSTOP");
  if (round % 10 === 8) process.kill(process.ppid, "SIGCONT");
  run(`work${round}`, 6);
}
fs.writeSync(1, JSON.stringify(spans));
process.reallyExit(0);
