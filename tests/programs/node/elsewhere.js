// This is inlined into a function of another script.
exports.elsewhere = function elsewhere(callee, isReal) {
  return callee(isReal) + 1;
};
