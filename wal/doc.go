// Package wal is the write-ahead log: a member's transactions, its epochs and a lower bound of the
// commit point. The package is not offered to other programs.
//
// # Use
//
// Dir.Create begins a log. Dir.Recover finds an existing one; Recovery.Replay reads it and Recovery.Resume makes
// it writable again. A Log belongs to one goroutine and starts none. Dir.Prepare and Dir.Purge are slow, and may
// run concurrently with it. So may a Reader.
//
// # Layout
//
// The log is a sequence of numbered segment files in the format of package frame. A segment's first frame is a
// map: the Position from which it continues, and how many bytes of the previous segment count. Each further
// frame is one Sync, and holds any number of records:
//
//	[1, commit point, bin]  transactions, each a jute buffer
//	[2, accepted, current]  epochs
//	[3, zxid]               truncation: what came before and lies above zxid is void
//	[4]                     alone in a frame that the next segment does not count: that segment exists
//
// # Crashes
//
// A segment gets its name only once its header is durable, and a frame is written only once the one before it
// is. So a crash can break only the last frame of the last segment, which is then dropped as a whole. A broken
// frame that has another behind it, or that the next segment counts, was synced: that is damage, and recovery
// refuses to go on. Close adds an empty frame, which proves that the last real one was synced. Writing resumes
// in a new segment, so nothing ever follows a torn frame.
//
// The end file says how far the log had been synced a moment ago. A log that ends before that is damaged.
// Beyond it, a broken frame may be torn or damaged, and the caller must allow for both.
package wal
