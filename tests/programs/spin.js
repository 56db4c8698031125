// Spends its time in outer > leaf, nearly all of it on line 5.
function leaf() {
  let x = 1;
  // One line, so that a test can tell where the time has to be.
  for (let i = 0; i < 1e6; i++) x = (x * 3 + i) | 0;
  return x;
}

function outer() {
  let total = 0;
  for (let i = 0; i < 400; i++) total ^= leaf();
  return total;
}

console.log(process.pid, outer());
