package proctor

// The component model's canonical ABI, for the few types in wit/proctor.wit.
//
// All that the host reads or writes lies in an arena outside Go's heap. The host allocates in the
// middle of a call, when the collector must not run: it would read the clock, and that traps.

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"unsafe"
)

// The current block of the arena. These have no initialisers: WASI allocates before those would run.
var arenaStart, arenaNext, arenaEnd uint32

var calling sync.Mutex

// allocate returns memory that is aligned for any type.
func allocate(size uint32) uint32 {
	size = (size + 15) &^ 15
	if size > arenaEnd-arenaNext {
		// Doubling keeps the abandoned blocks, together, smaller than the new one.
		block := max(size, 2*(arenaEnd-arenaStart), 256<<10)
		arenaStart = grow(block)
		arenaNext, arenaEnd = arenaStart, arenaStart+block
	}
	arenaNext += size
	return arenaNext - size
}

// begin starts a call to the host. The function that it returns frees all that the call allocated.
func begin() func() {
	calling.Lock()
	start, next := arenaStart, arenaNext
	return func() {
		if arenaNext = next; arenaStart != start {
			arenaNext = arenaStart
		}
		calling.Unlock()
		// Nothing preempts a goroutine in Wasm, so a loop of calls would starve the collector.
		runtime.Gosched()
	}
}

// span is a string or a list in the arena.
type span struct{ address, length uint32 }

func (s span) view() []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, s.address)), s.length)
}

func (s span) bytes() []byte  { return bytes.Clone(s.view()) }
func (s span) string() string { return string(s.view()) }

func putBytes(contents []byte) uint32 {
	target := span{allocate(uint32(len(contents))), uint32(len(contents))}
	copy(target.view(), contents)
	return target.address
}

// putString replaces what is not UTF-8, on which the call would trap.
func putString(text string) (address, length uint32) {
	text = strings.ToValidUTF8(text, "\uFFFD")
	return putBytes([]byte(text)), uint32(len(text))
}

func flag(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}

// words is a value on its way to the host. In this interface each field of one takes whole words.
type words []uint32

func (w words) string(texts ...string) words {
	for _, text := range texts {
		address, length := putString(text)
		w = append(w, address, length)
	}
	return w
}

func (w words) put() uint32 {
	var encoded []byte
	for _, word := range w {
		encoded = binary.LittleEndian.AppendUint32(encoded, word)
	}
	return putBytes(encoded)
}

func putList[T any](w words, items []T, encode func(T) words) words {
	var encoded words
	for _, item := range items {
		encoded = append(encoded, encode(item)...)
	}
	return append(w, encoded.put(), uint32(len(items)))
}

// cursor reads the fields of a value from the host, in order.
type cursor struct{ address uint32 }

// largestResult is the size of a chat's result.
const largestResult = 40

// newReply makes room for any result.
func newReply() *cursor { return &cursor{allocate(largestResult)} }

func (c *cursor) align(size uint32) { c.address = (c.address + size - 1) &^ (size - 1) }

func (c *cursor) take(size uint32) []byte {
	c.align(size)
	c.address += size
	return span{c.address - size, size}.view()
}

func (c *cursor) tag() byte        { return c.take(1)[0] }
func (c *cursor) uint32() uint32   { return binary.LittleEndian.Uint32(c.take(4)) }
func (c *cursor) uint64() uint64   { return binary.LittleEndian.Uint64(c.take(8)) }
func (c *cursor) float64() float64 { return math.Float64frombits(c.uint64()) }
func (c *cursor) span() span       { return span{c.uint32(), c.uint32()} }
func (c *cursor) string() string   { return c.span().string() }

// result returns the error, or moves to the value, which has this alignment.
func (c *cursor) result(alignment uint32) error {
	failed := c.tag() == 1
	c.align(alignment)
	if !failed {
		return nil
	}
	kind := [...]error{ErrDenied, ErrInvalid, ErrNotFound, ErrExhausted, ErrContextFull, ErrFailed}[c.tag()]
	return fmt.Errorf("%w: %s", kind, c.string())
}

func getList[T any](list span, decode func(*cursor) T) []T {
	items, c := make([]T, list.length), cursor{list.address}
	for index := range items {
		items[index] = decode(&c)
	}
	return items
}
