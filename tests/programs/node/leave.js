// Prints the pid and waits to be killed, so that the heap is still there to be read however far
// behind the recorder is.
exports.leave = function leave() {
  require("fs").writeSync(1, `${process.pid}\n`);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60000);
  process.reallyExit(0);
};
