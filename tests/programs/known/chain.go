package main

var sink uint32

//go:noinline
func leaf() {
	x := uint32(1)
	for i := uint32(0); i < 400000000; i++ {
		x = x*3 + i
	}
	sink = x
}

func middle() { leaf() }

//go:noinline
func outer() { middle() }

func main() { outer() }
