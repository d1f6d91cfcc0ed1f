package main

//go:noinline
func twice(n int) int {
	t := 0
	for i := 0; i < n; i++ {
		t += i * 2
	}
	return t
}

func main() { println(twice(3)) }
