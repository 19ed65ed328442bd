// Package java holds the conventions of Java and of Hadoop's Java classes that show in
// results: hash codes, variable-length integers, tokenizing, malformed UTF-8, regular
// expressions, and the order in which Hadoop's sort leaves equal keys.
package java

// HashBytes returns the hash code of a Text or BytesWritable that holds b.
func HashBytes[T string | []byte](b T) int32 { return ExtendHash(1, b) }

// ExtendHash returns the hash code of some bytes followed by b, given theirs.
func ExtendHash[T string | []byte](hash int32, b T) int32 {
	for i := range len(b) {
		hash = 31*hash + int32(int8(b[i]))
	}
	return hash
}

// Partition returns the partition, out of n, that Hadoop's HashPartitioner gives a hash code.
func Partition(hash int32, n int) int {
	return int(uint32(hash&0x7fffffff) % uint32(n))
}
