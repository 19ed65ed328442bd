package java

// The states of a machine that checks UTF-8. Each is also the position, in a row of transitions,
// of the six bits that give its successor, so a step is one shift and no branch.
const (
	invalid = 6 * iota
	complete
	needOne
	needTwo
	needThree
	afterE0
	afterED
	afterF0
	afterF4
)

var transitions = func() (rows [256]uint64) {
	for _, t := range []struct{ from, low, high, to int }{
		{complete, 0x00, 0x7F, complete}, {complete, 0xC2, 0xDF, needOne},
		{complete, 0xE0, 0xE0, afterE0}, {complete, 0xE1, 0xEC, needTwo}, {complete, 0xED, 0xED, afterED}, {complete, 0xEE, 0xEF, needTwo},
		{complete, 0xF0, 0xF0, afterF0}, {complete, 0xF1, 0xF3, needThree}, {complete, 0xF4, 0xF4, afterF4},
		{needOne, 0x80, 0xBF, complete}, {needTwo, 0x80, 0xBF, needOne}, {needThree, 0x80, 0xBF, needTwo},
		{afterE0, 0xA0, 0xBF, needOne}, {afterED, 0x80, 0x9F, needOne}, {afterF0, 0x90, 0xBF, needTwo}, {afterF4, 0x80, 0x8F, needTwo},
	} {
		for c := t.low; c <= t.high; c++ {
			rows[c] |= uint64(t.to) << t.from
		}
	}
	return rows
}()

// validUTF8 is utf8.ValidString, several times faster on text that mixes ASCII with other letters.
func validUTF8(s string) bool {
	for len(s) >= 8 && load64(s)&0x8080808080808080 == 0 {
		s = s[8:]
	}
	state := uint64(complete)
	for ; len(s) >= 4; s = s[4:] {
		state = transitions[s[0]] >> (state & 63)
		state = transitions[s[1]] >> (state & 63)
		state = transitions[s[2]] >> (state & 63)
		state = transitions[s[3]] >> (state & 63)
	}
	for i := range len(s) {
		state = transitions[s[i]] >> (state & 63)
	}
	return state&63 == complete
}
