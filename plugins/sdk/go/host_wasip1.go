package proctor

import "unsafe"

//go:wasmimport proctor:eval/task@1.1.0 remaining
func hostRemaining(reply uint32)

//go:wasmimport proctor:eval/task@1.1.0 log
func hostLog(message, length uint32)

//go:wasmimport proctor:eval/shell@1.1.0 exec
func hostExec(command, length, hasTimeout, timeout, reply uint32)

//go:wasmimport proctor:eval/files@1.1.0 read
func hostRead(path, pathLength uint32, offset uint64, length, reply uint32)

//go:wasmimport proctor:eval/files@1.1.0 write
func hostWrite(path, pathLength, contents, length, reply uint32)

//go:wasmimport proctor:eval/files@1.1.0 entries
func hostEntries(path, length, reply uint32)

//go:wasmimport proctor:eval/vision@1.1.0 load
func hostLoad(path, length, hasPage, page, reply uint32)

//go:wasmimport proctor:eval/vision@1.1.0 load-region
func hostLoadRegion(path, length, hasPage, page uint32, left, top, right, bottom float64, reply uint32)

//go:wasmimport proctor:eval/vision@1.1.0 ask
func hostAsk(question, length, figures, count, reply uint32)

//go:wasmimport proctor:eval/model@1.1.0 chat
func hostChat(messages, messageCount, tools, toolCount, settings, length, reply uint32)

//go:wasmimport proctor:eval/model@1.1.0 chat-batch
func hostChatBatch(requests, count, reply uint32)

//go:wasmexport run
func exportRun(a, b, c, d, e, f, g, h, i, j, k, l uint32) uint32 {
	return run(span{a, b}, span{c, d}, span{e, f}, span{g, h}, span{i, j}, span{k, l})
}

//go:wasmexport cabi_realloc
func exportRealloc(old, oldSize, _, size uint32) uint32 {
	address := allocate(size)
	copy(span{address, size}.view(), span{old, oldSize}.view())
	return address
}

// The runtime owns the growth of memory. Asking it for some needs -ldflags=-checklinkname=0.
//
//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

func grow(size uint32) uint32 {
	block := sbrk(uintptr(size))
	if block == nil {
		panic("out of memory")
	}
	return uint32(uintptr(block))
}
