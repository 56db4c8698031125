// So little happens between calls that many samples are in prologues.
function leaf(n) {
  return n + 1;
}

function middle(n) {
  return leaf(n) + leaf(n + 1);
}

function outer(n) {
  return middle(n) + middle(n + 1);
}

for (let i = 0; i < 2e7; i++) outer(i & 255);
