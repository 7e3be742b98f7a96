package memory

import "testing"

func TestSizesAsPeopleTypeThem(t *testing.T) {
	for _, text := range []string{"536870912", "536870912B", "524288k", "512m", "512M", "512Mi", "512MiB", "512 MB", "512mb", "0.5G", "0.50 GiB"} {
		if got, err := ParseSize(text); got != 512*MiB || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "G", "-1", "1,5G", "1,024M", "1.024M", "1.5", "1e9", "80%", "1Gbit", "1g 512m", "9999999T"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func TestASizePrintsExactly(t *testing.T) {
	for size, want := range map[Size]string{0: "0B", 1025: "1025B", 1536 * MiB: "1536MiB", 2 * GiB: "2GiB", 2048 * TiB: "2048TiB"} {
		back, err := ParseSize(size.String())
		if size.String() != want || back != size || err != nil {
			t.Errorf("%d prints as %v, which reads as %d, %v", size, size, back, err)
		}
	}
}
