package fsshell

import "fmt"

var checksumCommand = command{
	name: "checksum", usage: "[-v] <src> ...",
	help: `Shows each file's checksum. It depends on the block size, unless dfs.checksum.combine.mode is COMPOSITE_CRC.
-v  the block size too`,
	switches: "v", minArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		return s.visitAll(args, false, func(it item) error {
			if it.isDir() {
				return problem(it.shown, isDirectory)
			}
			text := "NONE"
			if r, ok := it.volume.(*remote); ok {
				sum, err := r.Checksum(it.path)
				if err != nil {
					return err
				}
				text = fmt.Sprintf("%s\t%x", sum.Algorithm, sum.Bytes)
			}
			if given.has("v") {
				text += fmt.Sprint("\tBlockSize=", it.info.BlockSize())
			}
			fmt.Fprintf(s.out, "%s\t%s\n", it.shown, text)
			return nil
		})
	},
}
