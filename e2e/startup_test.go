package e2e

import (
	"regexp"
	"strconv"
	"testing"
)

// Every start pays for package initialisation. What that allocates is the same on any machine, unlike its time.
func TestPackageInitialisationStaysSmall(t *testing.T) {
	const mostBytes, mostAllocations = 1_200_000, 5_200
	b := newBox(t)
	b.setenv("GODEBUG=inittrace=1")
	trace := b.run("--version").exits(0).stderr
	var bytes, allocations int
	for _, line := range regexp.MustCompile(`(\d+) bytes, (\d+) allocs`).FindAllStringSubmatch(trace, -1) {
		size, _ := strconv.Atoi(line[1])
		count, _ := strconv.Atoi(line[2])
		bytes += size
		allocations += count
	}
	if bytes == 0 || bytes > mostBytes || allocations > mostAllocations {
		t.Errorf("%d bytes in %d allocations, want at most %d in %d:\n%s", bytes, allocations, mostBytes, mostAllocations, trace)
	}
}
