package platform

import "os"

// NameProcess sets what top and pgrep call this process, which is otherwise "exe" if it was
// started through Executable. Only Linux has the file.
func NameProcess(name string) {
	if file, err := os.OpenFile("/proc/self/comm", os.O_WRONLY, 0); err == nil {
		defer file.Close()
		_, _ = file.WriteString(name) // it is only a courtesy
	}
}
