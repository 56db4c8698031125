// For each number that it reads, it spins below a chain of new functions, and prints the number.
const DEPTH = 400;
const chains = []; // They stay, so that a recorder that is behind can read them.

function spin() {
  for (let i = 0; i < 700000; i++) spin.sum = (((spin.sum ?? 0) * 31 + i) % 1000003) | 0;
}

require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", (number) => {
    const call = (i) => (i < DEPTH ? `link_${number}_${i}` : "spin");
    const links = Array.from({ length: DEPTH }, (_, i) => `function ${call(i)}() { ${call(i + 1)}(); }`);
    chains.push(new Function("spin", `${links.join("\n")}; return ${call(0)};`)(spin));
    chains.at(-1)();
    console.log(number);
  });
