// Writes Go's own CPU, heap and block profiles of known work into the current folder.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

var sum int
var kept [][]byte

func step(n int) (x int) {
	for i := 0; i < n; i++ {
		x = x*3 + i
	}
	return
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano())
}

//go:noinline
func spin(span time.Duration) {
	for end := cpuTime() + span; cpuTime() < end; {
		sum += step(1000000)
	}
}

//go:noinline
func keep() { kept = append(kept, make([]byte, 4096)) }

//go:noinline
func wait() { <-time.After(20 * time.Millisecond) }

func create(name string) *os.File {
	file, err := os.Create(name + ".pb.gz")
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	pprof.StartCPUProfile(create("cpu"))
	for _, tenant := range []string{"a", "b, \"c\"=d"} {
		labels := pprof.Labels("tenant", tenant, "region", "eu")
		pprof.Do(context.Background(), labels, func(context.Context) { spin(150 * time.Millisecond) })
	}
	spin(100 * time.Millisecond)
	pprof.StopCPUProfile()

	runtime.MemProfileRate = 1
	runtime.SetBlockProfileRate(1)
	for i := 0; i < 1000; i++ {
		keep()
	}
	wait()
	runtime.GC()
	pprof.Lookup("heap").WriteTo(create("heap"), 0)
	pprof.Lookup("block").WriteTo(create("block"), 0)
}
