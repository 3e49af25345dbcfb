package proctor

// Kind says what an [Entry] is.
type Kind uint8

const (
	File Kind = iota
	Directory
	Symlink
	Other
)

func (k Kind) String() string { return [...]string{"file", "directory", "symlink", "other"}[k] }

// Entry is an item in a folder.
type Entry struct {
	Name string
	Kind Kind
	Size uint64
}

// ReadFile reads a whole file. Every path is relative to the workspace, or starts with
// /workspace, /code, /data or /results.
func ReadFile(path string) ([]byte, error) {
	var contents []byte
	for {
		chunk, err := ReadAt(path, uint64(len(contents)), 1<<20)
		if err != nil || len(chunk) == 0 {
			return contents, err
		}
		contents = append(contents, chunk...)
	}
}

// ReadAt reads up to length bytes. None at all means the end of the file.
func ReadAt(path string, offset uint64, length uint32) ([]byte, error) {
	defer begin()()
	reply := newReply()
	address, pathLength := putString(path)
	hostRead(address, pathLength, offset, length, reply.address)
	if err := reply.result(4); err != nil {
		return nil, err
	}
	return reply.span().bytes(), nil
}

// WriteFile creates or replaces a file, and any missing folders above it.
func WriteFile(path string, contents []byte) error {
	defer begin()()
	reply := newReply()
	address, length := putString(path)
	hostWrite(address, length, putBytes(contents), uint32(len(contents)), reply.address)
	return reply.result(4)
}

// ReadDir lists a folder, sorted by name.
func ReadDir(path string) ([]Entry, error) {
	defer begin()()
	reply := newReply()
	address, length := putString(path)
	hostEntries(address, length, reply.address)
	if err := reply.result(4); err != nil {
		return nil, err
	}
	return getList(reply.span(), func(c *cursor) Entry {
		return Entry{c.string(), Kind(c.tag()), c.uint64()}
	}), nil
}
