package java

import (
	"math/bits"
	"slices"
)

// SortAsMapTask sorts records, given in the order in which they were emitted, and leaves
// equal ones in the order in which a Hadoop map task does. That order is an accident of its
// quicksort, but it shows in the output of jobs such as grep.
func SortAsMapTask[T any](records []T, compare func(a, b T) int) {
	if len(records) > 1 {
		slices.Reverse(records) // Hadoop's index of records grows downwards
		quicksort(records, compare, 4*bits.Len(uint(len(records)-1)))
	}
}

func quicksort[T any](s []T, compare func(a, b T) int, depth int) {
	if depth--; len(s) < 13 || depth < 0 {
		slices.SortStableFunc(s, compare)
		return
	}
	middle, last := len(s)/2, len(s)-1
	for _, pair := range [3][2]int{{middle, 0}, {middle, last}, {0, last}} {
		if compare(s[pair[0]], s[pair[1]]) > 0 {
			swap(s, pair[0], pair[1])
		}
	}
	less, greater := partitionThreeWays(s, compare)
	quicksort(s[:less], compare, depth)
	quicksort(s[greater:], compare, depth)
}

// partitionThreeWays is Bentley and McIlroy's partition around s[0]: records equal to it
// gather at both ends, and then move to s[less:greater].
func partitionThreeWays[T any](s []T, compare func(a, b T) int) (less, greater int) {
	up, down := 0, len(s)
	lastEqual, firstEqual := 0, len(s)
	for {
		for up++; up < down; up++ {
			order := compare(s[up], s[0])
			if order > 0 {
				break
			}
			if order == 0 {
				lastEqual++
				swap(s, lastEqual, up)
			}
		}
		for down--; down > up; down-- {
			order := compare(s[0], s[down])
			if order > 0 {
				break
			}
			if order == 0 {
				firstEqual--
				swap(s, firstEqual, down)
			}
		}
		if up >= down {
			break
		}
		swap(s, up, down)
	}
	less, greater = up, up
	for ; lastEqual >= 0; lastEqual-- {
		less--
		swap(s, lastEqual, less)
	}
	for ; firstEqual < len(s); firstEqual++ {
		swap(s, firstEqual, greater)
		greater++
	}
	return less, greater
}

func swap[T any](s []T, i, j int) { s[i], s[j] = s[j], s[i] }
