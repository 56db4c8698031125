// Makes new functions for ever, and runs each until it is compiled. It takes the given share of a core.
const vm = require("node:vm");

const share = Number(process.argv[2]);

/** @param {number} number */
function runScript(number) {
  const source = `(function sum_${number}(n) {
    let x = ${number};
    for (let i = 0; i < n; i++) x = (x * 31 + i) % 1000003;
    return x;
  })`;
  const sum = vm.runInThisContext(source, { filename: `script${number}.js` });
  for (let i = 0; i < 200; i++) sum(10000);
  const { user, system } = process.cpuUsage();
  setTimeout(runScript, Math.max(0, (user + system) / 1000 / share - performance.now()), number + 1);
}

runScript(0);
