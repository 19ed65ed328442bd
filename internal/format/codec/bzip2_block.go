package codec

import (
	"errors"
	"hash/crc32"
	"math/bits"
	"slices"
)

// Hadoop still writes randomised blocks for repetitive data, and both Go's bzip2 and dsnet's refuse those. So this decodes every block.
const (
	maxBlockSymbols = 900_000
	maxCodeBits     = 20
	quickBits       = 10 // codes this short take one lookup
	groupSize       = 50 // symbols with one choice of code
)

var errBadBlock = errors.New("bzip2: a block is damaged or cut short")

// bitReader gives zeros past the end of its data.
type bitReader struct {
	data   []byte
	next   int
	window uint64 // the highest bits come first
	held   uint
}

func (r *bitReader) fill() {
	for ; r.held <= 56; r.held, r.next = r.held+8, r.next+1 {
		if r.next < len(r.data) {
			r.window |= uint64(r.data[r.next]) << (56 - r.held)
		}
	}
}

// take reads up to 56 bits.
func (r *bitReader) take(n uint) uint64 {
	if r.held < n {
		r.fill()
	}
	v := r.window >> (64 - n)
	r.window, r.held = r.window<<n, r.held-n
	return v
}

func (r *bitReader) position() int { return 8*r.next - int(r.held) }
func (r *bitReader) overrun() bool { return r.position() > 8*len(r.data) }

// huffman is a canonical code.
type huffman struct {
	quick   [1 << quickBits]uint16 // the symbol times 32 plus its length, or 0
	limit   [maxCodeBits + 1]int   // by length: the first code that is not in use
	offset  [maxCodeBits + 1]int   // by length: from a code to its place in symbols
	symbols []uint16
}

func (h *huffman) build(lengths []uint8) bool {
	h.quick, h.symbols = [1 << quickBits]uint16{}, h.symbols[:0]
	for length, code := 1, 0; length <= maxCodeBits; length, code = length+1, 2*code {
		h.offset[length] = len(h.symbols) - code
		for symbol, own := range lengths {
			if int(own) != length {
				continue
			} else if code >= 1<<length {
				return false
			}
			for i := 0; length <= quickBits && i < 1<<(quickBits-length); i++ {
				h.quick[code<<(quickBits-length)+i] = uint16(symbol<<5 | length)
			}
			h.symbols, code = append(h.symbols, uint16(symbol)), code+1
		}
		h.limit[length] = code
	}
	return true
}

// read returns -1 for bits that are no code.
func (h *huffman) read(r *bitReader) int {
	if r.held < maxCodeBits {
		r.fill()
	}
	if entry := h.quick[r.window>>(64-quickBits)]; entry != 0 {
		r.window, r.held = r.window<<(entry&31), r.held-uint(entry&31)
		return int(entry >> 5)
	}
	for length := uint(quickBits + 1); length <= maxCodeBits; length++ {
		if code := int(r.window >> (64 - length)); code < h.limit[length] {
			r.take(length)
			return int(h.symbols[code+h.offset[length]])
		}
	}
	return -1
}

// blockDecoder holds the memory that one block after another uses.
type blockDecoder struct {
	codes   [6]huffman
	choices []uint8 // of code, for each group
	// rotations has the last column of the sorted rotations in its low bytes, and then above each the row that follows.
	rotations []uint32
	text      []byte
}

// decode reads the block that follows its mark, and returns its bytes in plain's memory with their checksum.
func (d *blockDecoder) decode(r *bitReader, plain []byte) (_ []byte, sum uint32, err error) {
	sum, randomised, firstRow := uint32(r.take(sumBits)), r.take(1) == 1, int(r.take(24))
	var alphabet []byte
	for high, ranges := 0, r.take(16); high < 16; high++ {
		if ranges>>(15-high)&1 == 0 {
			continue
		}
		for low, used := 0, r.take(16); low < 16; low++ {
			if used>>(15-low)&1 == 1 {
				alphabet = append(alphabet, byte(16*high+low))
			}
		}
	}
	if len(alphabet) == 0 || !d.readCodes(r, len(alphabet)+2) || !d.readColumn(r, alphabet) || r.overrun() || firstRow >= len(d.rotations) {
		return nil, 0, errBadBlock
	}
	if d.unsort(firstRow); randomised {
		derandomise(d.text)
	}
	if plain = expandRuns(plain[:0], d.text); checksum(plain) != sum {
		return nil, 0, errBadBlock
	}
	return plain, sum, nil
}

func moveToFront(list []byte, i int) byte {
	moved := list[i]
	copy(list[1:i+1], list)
	list[0] = moved
	return moved
}

func (d *blockDecoder) readCodes(r *bitReader, symbols int) bool {
	count, groups := int(r.take(3)), int(r.take(15))
	if count < 2 || count > len(d.codes) {
		return false
	}
	recent := []byte{0, 1, 2, 3, 4, 5}
	for d.choices = d.choices[:0]; len(d.choices) < groups; {
		i := 0
		for r.take(1) == 1 {
			if i++; i == count {
				return false
			}
		}
		d.choices = append(d.choices, moveToFront(recent, i))
	}
	lengths := make([]uint8, symbols)
	for code := range count {
		length := int(r.take(5))
		for symbol := range lengths {
			for length >= 1 && length <= maxCodeBits && r.take(1) == 1 {
				length += 1 - 2*int(r.take(1))
			}
			if length < 1 || length > maxCodeBits {
				return false
			}
			lengths[symbol] = uint8(length)
		}
		if !d.codes[code].build(lengths) {
			return false
		}
	}
	return true
}

// readColumn takes symbols: 0 and 1 are the digits of a run of the latest byte, the last is the end, and any other names a recent byte.
func (d *blockDecoder) readColumn(r *bitReader, recent []byte) bool {
	column, run, digit := d.rotations[:0], 0, 1
	for _, choice := range d.choices {
		code := &d.codes[choice]
		for range groupSize {
			symbol := code.read(r)
			if symbol == 0 || symbol == 1 {
				run, digit = run+digit<<symbol, 2*digit
			}
			if symbol < 0 || len(column)+run > maxBlockSymbols {
				return false
			} else if symbol <= 1 {
				continue
			}
			for digit = 1; run > 0; run-- {
				column = append(column, uint32(recent[0]))
			}
			if symbol == len(recent)+1 {
				d.rotations = column
				return true
			}
			column = append(column, uint32(moveToFront(recent, symbol-1)))
		}
	}
	return false
}

// unsort reverses the Burrows-Wheeler transform.
func (d *blockDecoder) unsort(firstRow int) {
	var starts [256]uint32
	rotations, total := d.rotations, uint32(0)
	for _, row := range rotations {
		starts[byte(row)]++
	}
	for b, count := range starts {
		starts[b], total = total, total+count
	}
	for i := range rotations {
		b := byte(rotations[i])
		rotations[starts[b]] |= uint32(i) << 8
		starts[b]++
	}
	d.text = resized(d.text, len(rotations))
	row := rotations[firstRow]
	for i := range d.text {
		row = rotations[row>>8]
		d.text[i] = byte(row)
	}
}

// derandomise flips the low bit of the last byte but one in each of a fixed series of stretches.
func derandomise(text []byte) {
	for i, end := 0, 0; ; i++ {
		if end += int(randomStretches[i%len(randomStretches)]); end-2 >= len(text) {
			return
		}
		text[end-2] ^= 1
	}
}

// expandRuns takes the byte after four equal ones for a count of more.
func expandRuns(plain, text []byte) []byte {
	start, equal := 0, 1
	for i := 1; i < len(text)-1; i++ {
		if equal++; text[i] != text[i-1] {
			equal = 1
		} else if equal == 4 {
			plain = slices.Grow(append(plain, text[start:i+1]...), int(text[i+1]))
			for range text[i+1] {
				plain = append(plain, text[i])
			}
			start, i, equal = i+2, i+2, 1
		}
	}
	return append(plain, text[start:]...)
}

// checksum is CRC-32 with its bits in the other order.
func checksum(plain []byte) (sum uint32) {
	mirrored := make([]byte, min(len(plain), 4<<10))
	for part := range slices.Chunk(plain, 4<<10) {
		for i, b := range part {
			mirrored[i] = bits.Reverse8(b)
		}
		sum = crc32.Update(sum, crc32.IEEETable, mirrored[:len(part)])
	}
	return bits.Reverse32(sum)
}
