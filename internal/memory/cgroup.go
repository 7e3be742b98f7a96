package memory

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Limit is how much memory the process may use. The zero value means that there is no limit.
type Limit struct {
	Size Size
	// Source is the setting or the file that gives the limit.
	Source string
}

// unlimited is below every value by which cgroup v1 means no limit. Those depend on the size of a page.
const unlimited Size = 1 << 62

// CgroupLimit returns the lowest limit on the process's cgroup and on those above it. root is the file system
// from /. A file that cannot be read sets no limit: most cgroups lack some of them, and macOS has none.
func CgroupLimit(root fs.FS) Limit {
	own, found := ownCgroup(root)
	if !found {
		return Limit{}
	}
	var lowest Limit
	for _, dir := range own.directories(root) {
		for _, name := range own.limitFiles() {
			file := path.Join(dir, name)
			size, limited := readLimit(root, file)
			if limited && (lowest.Size == 0 || size < lowest.Size) {
				lowest = Limit{size, file}
			}
		}
	}
	return lowest
}

// cgroup is the process's place in the hierarchy that controls memory.
type cgroup struct {
	path string
	v1   bool
}

// ownCgroup prefers v1: on a host that has both versions, v2 lacks the controllers that v1 lists.
func ownCgroup(root fs.FS) (own cgroup, found bool) {
	for _, line := range readLines(root, "/proc/self/cgroup") {
		_, rest, _ := strings.Cut(line, ":")
		controllers, place, ok := strings.Cut(rest, ":")
		switch {
		case listsMemory(controllers):
			return cgroup{path: place, v1: true}, true
		case ok && controllers == "":
			own, found = cgroup{path: place}, true
		}
	}
	return own, found
}

func (c cgroup) limitFiles() []string {
	if c.v1 {
		// memory.stat also accounts for the cgroups above, which a container cannot see.
		return []string{"memory.limit_in_bytes", "memory.stat"}
	}
	// Above memory.high the kernel stalls the process, which costs sessions just as a kill does.
	return []string{"memory.max", "memory.high"}
}

// directories returns the cgroup's directory, and then those above it as far as they are mounted.
func (c cgroup) directories(root fs.FS) (dirs []string) {
	for _, line := range readLines(root, "/proc/self/mountinfo") {
		top, mountPoint, ok := c.parseMount(line)
		if !ok {
			continue
		}
		below, inside := strings.CutPrefix(c.path+"/", strings.TrimSuffix(top, "/")+"/")
		// The path of a cgroup outside the process's namespace begins with "..".
		if !inside || strings.HasPrefix(below, "../") {
			continue
		}
		for dir := path.Clean(below); dir != "." && dir != "/"; dir = path.Dir(dir) {
			dirs = append(dirs, path.Join(mountPoint, dir))
		}
		dirs = append(dirs, mountPoint)
	}
	return dirs
}

// parseMount reads a line of mountinfo, if it mounts c's hierarchy. top is the cgroup that the mount point shows.
func (c cgroup) parseMount(line string) (top, mountPoint string, ok bool) {
	before, after, _ := strings.Cut(line, " - ")
	mount, fileSystem := strings.Fields(before), strings.Fields(after)
	if len(mount) < 5 || len(fileSystem) < 2 {
		return "", "", false
	}
	kind, options := fileSystem[0], fileSystem[len(fileSystem)-1]
	ok = kind == "cgroup2"
	if c.v1 {
		ok = kind == "cgroup" && listsMemory(options)
	}
	escapes := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\134`, `\`)
	return escapes.Replace(mount[3]), escapes.Replace(mount[4]), ok
}

func listsMemory(list string) bool { return slices.Contains(strings.Split(list, ","), "memory") }

// readLimit reads a file that holds one number or "max", or else v1's memory.stat.
func readLimit(root fs.FS, file string) (size Size, limited bool) {
	for _, line := range readLines(root, file) {
		number, err := strconv.ParseInt(strings.TrimPrefix(line, "hierarchical_memory_limit "), 10, 64)
		if err == nil {
			return Size(number), number > 0 && Size(number) < unlimited
		}
	}
	return 0, false
}

func readLines(root fs.FS, file string) []string {
	text, err := fs.ReadFile(root, strings.TrimPrefix(file, "/"))
	if err != nil {
		return nil
	}
	return strings.Split(string(text), "\n")
}
