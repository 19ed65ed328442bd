package fsshell

import "io"

var getmergeCommand = command{
	name: "getmerge", usage: "[-nl] [-skip-empty-file] <src> <localdst>",
	help: `Joins files, and the files in directories, into one local file, in order of name.
-nl               add a newline after each
-skip-empty-file  but not after an empty one`,
	switches: "nl skip-empty-file", minArgs: 2,
	run: func(s *shell, given flags, args []string) error {
		targets, err := s.expandLocal(args[len(args)-1])
		if err != nil {
			return err
		} else if targets[0].isDir() {
			return problem(targets[0].shown, isDirectory)
		}
		var files []item
		err = s.visitAll(args[:len(args)-1], false, func(it item) (err error) {
			entries := []item{it}
			if it.isDir() {
				entries, err = it.children()
				sortByPath(entries)
			}
			files = append(files, entries...)
			return err
		})
		if err != nil || s.failed {
			return err
		}
		c := &copier{shell: s, flags: flags{"f": ""}}
		return c.write(targets[0], func(out io.Writer) error {
			for _, file := range files {
				if file.isDir() {
					continue
				}
				err := reading(func(_ item, in io.ReadSeeker) error { return s.pour(out, in) })(file)
				if err == nil && given.has("nl") && (file.info.Size() > 0 || !given.has("skip-empty-file")) {
					_, err = io.WriteString(out, "\n")
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	},
}
