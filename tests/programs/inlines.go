// Prints its own stack as the runtime sees it, or, given an argument, spins in cold().
package main

import (
	"os"
	"runtime"
)

var sink uint32

//go:noinline
func show() {
	addresses := make([]uintptr, 32)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(2, addresses)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		println(frame.PC-frame.Entry, frame.Function, frame.File, frame.Line)
	}
}

// Its name, main.cold, looks like that of a C function's cold part.
//
//go:noinline
func cold() {
	if len(os.Args) == 1 {
		show()
		return
	}
	for i := uint32(0); i < 100000000; i++ {
		sink = sink*3 + i
	}
}

type box struct{}

func (*box) inner() { cold() }

func middle() { new(box).inner() }

//go:noinline
func outer() { middle() }

func main() { outer() }
