package memory

import (
	"testing"
	"testing/fstest"
)

const (
	ownFile, mountsFile = "proc/self/cgroup", "proc/self/mountinfo"

	otherMounts = "24 1 259:1 / / rw,relatime shared:1 - ext4 /dev/root rw,discard\n" +
		"37 36 0:33 / /sys/fs/cgroup/cpu,cpuacct rw,relatime shared:12 - cgroup cgroup rw,cpu,cpuacct\n"
	v2Mounts  = otherMounts + "35 24 0:30 / /sys/fs/cgroup rw,nosuid,nodev shared:9 - cgroup2 cgroup2 rw,nsdelegate,memory_recursiveprot\n"
	v1NoLimit = "9223372036854771712"
)

func v1Mounts(top string) string {
	return otherMounts + "39 36 0:42 / /sys/fs/cgroup/unified rw,relatime - cgroup2 cgroup2 rw\n" +
		"40 36 0:36 " + top + " /sys/fs/cgroup/memory ro,nosuid master:15 - cgroup cgroup rw,memory\n"
}

func v1Stat(limit string) string {
	return "cache 4096\nrss 8192\nhierarchical_memory_limit " + limit + "\nhierarchical_memsw_limit " + v1NoLimit + "\ntotal_cache 4096"
}

func TestCgroupLimit(t *testing.T) {
	type files map[string]string
	for name, c := range map[string]struct {
		files files
		want  Limit
	}{
		"macOS": {},
		"v2, in a container's namespace": {files{
			ownFile: "0::/", mountsFile: v2Mounts,
			"sys/fs/cgroup/memory.max": "536870912", "sys/fs/cgroup/memory.high": "max",
		}, Limit{512 * MiB, "/sys/fs/cgroup/memory.max"}},
		"v2, with a lower limit on the slice": {files{
			ownFile: "0::/system.slice/troupe.service", mountsFile: v2Mounts,
			"sys/fs/cgroup/system.slice/troupe.service/memory.max": "2147483648",
			"sys/fs/cgroup/system.slice/memory.max":                "1073741824",
			"sys/fs/cgroup/user.slice/memory.max":                  "4096",
		}, Limit{GiB, "/sys/fs/cgroup/system.slice/memory.max"}},
		"v2, throttled below its limit": {files{
			ownFile: "0::/a:b", mountsFile: v2Mounts,
			"sys/fs/cgroup/a:b/memory.max": "2147483648", "sys/fs/cgroup/a:b/memory.high": "1073741824",
		}, Limit{GiB, "/sys/fs/cgroup/a:b/memory.high"}},
		"v2, unlimited":             {files: files{ownFile: "0::/init.scope", mountsFile: v2Mounts, "sys/fs/cgroup/init.scope/memory.max": "max"}},
		"v2, outside the namespace": {files: files{ownFile: "0::/../other", mountsFile: v2Mounts, "sys/fs/cgroup/memory.max": "536870912"}},
		"v1 beside v2, on a host": {files{
			ownFile: "4:memory:/jobs/one\n2:cpu,cpuacct:/\n0::/", mountsFile: v1Mounts("/"),
			"sys/fs/cgroup/memory/jobs/one/memory.limit_in_bytes": v1NoLimit,
			"sys/fs/cgroup/memory/jobs/memory.limit_in_bytes":     "1073741824",
			"sys/fs/cgroup/memory/memory.limit_in_bytes":          v1NoLimit,
		}, Limit{GiB, "/sys/fs/cgroup/memory/jobs/memory.limit_in_bytes"}},
		"v1, in a container that has only its own cgroup mounted": {files{
			ownFile: `9:memory:/machine.slice/a\x2db.scope`, mountsFile: v1Mounts(`/machine.slice/a\134x2db.scope`),
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "536870912", "sys/fs/cgroup/memory/memory.stat": v1Stat("536870912"),
		}, Limit{512 * MiB, "/sys/fs/cgroup/memory/memory.limit_in_bytes"}},
		"v1, with the limit on a pod that the container cannot see": {files{
			ownFile: "9:memory:/kubepods/pod1/3f9c", mountsFile: v1Mounts("/kubepods/pod1/3f9c"),
			"sys/fs/cgroup/memory/memory.limit_in_bytes": v1NoLimit, "sys/fs/cgroup/memory/memory.stat": v1Stat("1073741824"),
		}, Limit{GiB, "/sys/fs/cgroup/memory/memory.stat"}},
		"v1, with another cgroup mounted": {files: files{
			ownFile: "9:memory:/docker/3f9c", mountsFile: v1Mounts("/docker/3f"), "sys/fs/cgroup/memory/memory.limit_in_bytes": "536870912",
		}},
		"v1, unlimited": {files: files{
			ownFile: "4:memory:/", mountsFile: v1Mounts("/"),
			"sys/fs/cgroup/memory/memory.limit_in_bytes": v1NoLimit, "sys/fs/cgroup/memory/memory.stat": v1Stat(v1NoLimit),
		}},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
		if got := CgroupLimit(root); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
