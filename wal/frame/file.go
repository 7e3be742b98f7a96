package frame

import (
	"errors"
	"fmt"

	"github.com/troupe/troupe/internal/storage/vfs"
)

// EncodeFile returns the content of a file that holds nothing but one map.
func EncodeFile(magic Magic, content any) ([]byte, error) {
	values := NewBuilder()
	if err := values.Map(content); err != nil {
		return nil, err
	}
	chain, preamble := NewChain(magic)
	return append(preamble, chain.Seal(values)...), nil
}

// ReadFile reads what EncodeFile made into a pointer to a struct.
func ReadFile(fsys vfs.FS, path string, magic Magic, content any) error {
	file, err := fsys.OpenToRead(path)
	if err != nil {
		return err
	}
	if _, err = NewReader(file, magic, content); err != nil {
		err = fmt.Errorf("%s: offset 0: %w", path, err)
	}
	return errors.Join(err, file.Close())
}
