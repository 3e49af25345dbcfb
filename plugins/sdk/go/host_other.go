//go:build !wasip1

package proctor

// These let an editor, and tests that call no host, compile an agent for this machine.

const noHost = "there is no host to call outside Wasm: use `proctor plugin build`"

func hostRemaining(uint32)                        { panic(noHost) }
func hostLog(_, _ uint32)                         { panic(noHost) }
func hostExec(_, _, _, _, _ uint32)               { panic(noHost) }
func hostRead(_, _ uint32, _ uint64, _, _ uint32) { panic(noHost) }
func hostWrite(_, _, _, _, _ uint32)              { panic(noHost) }
func hostEntries(_, _, _ uint32)                  { panic(noHost) }
func hostLoad(_, _, _, _, _ uint32)               { panic(noHost) }
func hostAsk(_, _, _, _, _ uint32)                { panic(noHost) }
func hostChat(_, _, _, _, _, _, _ uint32)         { panic(noHost) }
func hostChatBatch(_, _, _ uint32)                { panic(noHost) }
func grow(uint32) uint32                          { panic(noHost) }

func hostLoadRegion(_, _, _, _ uint32, _, _, _, _ float64, _ uint32) { panic(noHost) }
