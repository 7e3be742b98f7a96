package frame

import "io"

// Resume continues behind a frame that an earlier Reader of the same file has read, given that reader's Offset and
// Chain. If the file has been reused since, its tag differs, and Next fails.
func (r *Reader) Resume(offset int64, chain Chain) {
	r.offset = offset
	r.chain = chain
	r.input.Reset(io.NewSectionReader(r.file, offset, max(r.fileBytes-offset, 0)))
}
