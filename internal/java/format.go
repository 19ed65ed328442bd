package java

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// DateLayout is how a java.util.Date prints itself.
const DateLayout = "Mon Jan 02 15:04:05 MST 2006"

// Fixed is Java's %.Nf, which rounds a half up.
func Fixed(x float64, decimals int) string {
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Round(x*scale)/scale, 'f', decimals, 64)
}

// FormatSize writes a number as Hadoop's tools do, such as 1.5 M or 2 GB: an exact multiple has no fraction.
func FormatSize(n int64, unit string, decimals int) string {
	sign, size := "", uint64(n)
	if n < 0 {
		sign, size = "-", -size
	}
	if size < 1024 {
		return strings.TrimSpace(fmt.Sprint(n, " ", unit))
	}
	power := (bits.Len64(size) - 1) / 10
	number := strconv.FormatUint(size>>(10*power), 10)
	if size%(1<<(10*power)) != 0 {
		if number = Fixed(math.Ldexp(float64(size), -10*power), decimals); strings.HasPrefix(number, "1024") {
			number, power = Fixed(1, decimals), power+1
		}
	}
	return fmt.Sprintf("%s%s %c%s", sign, number, " KMGTPE"[power], unit)
}

// FormatFloat is Float.toString for a bitSize of 32, and Double.toString for 64.
func FormatFloat(x float64, bitSize int) string {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return strings.NewReplacer("+Inf", "Infinity", "Inf", "Infinity").Replace(fmt.Sprint(x))
	}
	number, suffix := strconv.FormatFloat(x, 'f', -1, bitSize), ""
	if size := math.Abs(x); size != 0 && (size < 1e-3 || size >= 1e7) {
		number, suffix, _ = strings.Cut(strconv.FormatFloat(x, 'e', -1, bitSize), "e")
		exponent, _ := strconv.Atoi(suffix)
		suffix = "E" + strconv.Itoa(exponent)
	}
	if !strings.Contains(number, ".") {
		number += ".0"
	}
	return number + suffix
}
