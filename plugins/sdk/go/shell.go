package proctor

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Output is what a command printed, and how it ended.
type Output struct {
	Stdout, Stderr string
	ExitCode       int    // -1 if it timed out.
	TimedOut       bool   // Whether it was killed at its time limit.
	OmittedBytes   uint64 // How much was cut from the middle of output that was too long.
}

// String gives all of it, as a model should see it.
func (o Output) String() string {
	text := o.Stdout + o.Stderr
	if o.OmittedBytes > 0 {
		text += fmt.Sprintf("\n[%d bytes omitted]", o.OmittedBytes)
	}
	if o.TimedOut {
		text += "\n[killed at its time limit]"
	} else if o.ExitCode != 0 || text == "" {
		text += fmt.Sprintf("\n[exit code %d]", o.ExitCode)
	}
	return strings.Trim(text, "\n")
}

// Exec runs a command in the capsule's container, with empty input. A timeout is rounded up to
// seconds, and zero means none. A command that fails or times out is not an error.
//
// The working directory, variables and functions carry over, and background jobs keep running.
func Exec(command string, timeout time.Duration) (Output, error) {
	defer begin()()
	reply := newReply()
	address, length := putString(command)
	seconds := uint32(min(math.Ceil(max(timeout, 0).Seconds()), math.MaxUint32))
	hostExec(address, length, flag(seconds > 0), seconds, reply.address)
	if err := reply.result(8); err != nil {
		return Output{}, err
	}
	output := Output{ExitCode: -1, TimedOut: reply.tag() == 0}
	if code := int32(reply.uint32()); !output.TimedOut {
		output.ExitCode = int(code)
	}
	output.Stdout, output.Stderr, output.OmittedBytes = reply.string(), reply.string(), reply.uint64()
	return output, nil
}
