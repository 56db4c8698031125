function leaf() {
  let x = 1;
  for (let i = 0; i < 1e6; i++) x = (x * 3 + i) | 0;
  return x;
}

function outer() {
  let sum = 0;
  for (let i = 0; i < 400; i++) sum ^= leaf();
  return sum;
}

console.log(outer());
