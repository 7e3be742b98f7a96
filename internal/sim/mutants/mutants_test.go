package mutants

import (
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

// compiler type-checks the packages of mutants. Building each would take minutes.
type compiler struct {
	files   *token.FileSet
	imports types.Importer
}

func newCompiler(t *testing.T) compiler {
	t.Helper()
	listed, err := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", "../cmd").Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	files := token.NewFileSet()
	return compiler{files, importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })}
}

func (c compiler) check(m Mutant) error {
	mutated, err := m.Apply(root)
	if err != nil {
		return err
	}
	file, err := parser.ParseFile(c.files, m.File, mutated, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	files := []*ast.File{file}
	folder, err := build.ImportDir(filepath.Join(root, filepath.Dir(m.File)), 0)
	if err != nil {
		return err
	}
	for _, name := range slices.DeleteFunc(folder.GoFiles, func(name string) bool { return name == filepath.Base(m.File) }) {
		file, err := parser.ParseFile(c.files, filepath.Join(folder.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	_, err = (&types.Config{Importer: c.imports}).Check(folder.Name, c.files, files, nil)
	return err
}

func TestEachMutantAppliesAndCompiles(t *testing.T) {
	c := newCompiler(t)
	for _, m := range All() {
		if err := c.check(m); err != nil {
			t.Errorf("%s: %v", m.Name, err)
		}
	}
	broken := Mutant{File: "internal/replication/zab/follower.go", Swaps: []string{"func NewFollower(", "func unknownToItsCallers(_ noSuchType, "}}
	if err := c.check(broken); err == nil || !strings.Contains(err.Error(), "noSuchType") {
		t.Errorf("a mutant with an unknown name gave %v", err)
	}
}

func TestAStaleMutantIsAnError(t *testing.T) {
	for _, old := range []string{"no file says this", "func "} {
		_, err := Mutant{Name: "stale", File: "internal/replication/zab/follower.go", Swaps: []string{old, ""}}.Apply(root)
		if err == nil || !strings.Contains(err.Error(), "no longer applies") {
			t.Errorf("replacing %q gave %v", old, err)
		}
	}
}
