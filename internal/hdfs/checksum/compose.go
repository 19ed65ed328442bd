package checksum

import (
	"encoding/binary"
	"hash/crc32"
)

// A Composite is the CRC of a run of bytes, worked out from the CRCs of its
// pieces. It does not depend on where they were divided.
type Composite struct {
	Type Type
	Sum  uint32
}

// Add appends a piece of n bytes.
func (c *Composite) Add(sum uint32, n int64) { c.Sum = c.multiply(c.Sum, c.shift(n)) ^ sum }

// AddChunks appends n bytes, given the checksum of each chunk of them.
func (c *Composite) AddChunks(sums []byte, chunk int, n int64) {
	shift := c.shift(int64(chunk))
	for ; n >= int64(chunk); sums, n = sums[Size:], n-int64(chunk) {
		c.Sum = c.multiply(c.Sum, shift) ^ binary.BigEndian.Uint32(sums)
	}
	if n > 0 {
		c.Add(binary.BigEndian.Uint32(sums), n)
	}
}

// Polynomials are bit-reversed, as CRCs are: the top bit is the constant term.
const one = 1 << 31

// shift returns x to the power 8n, which moves a CRC past n bytes.
func (c *Composite) shift(n int64) uint32 {
	power := uint32(one)
	for square := uint32(one >> 8); n > 0; square, n = c.multiply(square, square), n>>1 {
		if n&1 == 1 {
			power = c.multiply(power, square)
		}
	}
	return power
}

func (c *Composite) multiply(a, b uint32) (product uint32) {
	modulus := uint32(crc32.Castagnoli)
	if c.Type == CRC32 {
		modulus = crc32.IEEE
	}
	for ; a != 0; a <<= 1 {
		product ^= b & -(a >> 31)
		b = b>>1 ^ modulus&-(b&1)
	}
	return product
}
