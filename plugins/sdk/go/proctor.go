// Package proctor is for writing an agent for Proctor.
//
// Name the agent's function with [Register] in an init function: main is never called.
// The agent acts through [Exec], [ReadFile], [WriteFile], [ReadDir], [Ask] and [Chat].
// Packages os and net reach nothing, but what is printed goes to the transcript.
package proctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Why a call failed. Test for them with [errors.Is].
var (
	// ErrDenied means that the run's policy forbids the call. The message names the setting that would allow it.
	ErrDenied = errors.New("denied")
	// ErrInvalid means that the request is malformed or too large.
	ErrInvalid = errors.New("invalid")
	// ErrNotFound means that there is no such file, folder or figure.
	ErrNotFound = errors.New("not-found")
	// ErrExhausted means that a budget is used up. There is still time to write the report.
	ErrExhausted = errors.New("exhausted")
	// ErrContextFull means that the model's context window cannot hold the request.
	ErrContextFull = errors.New("context-full")
	// ErrFailed is anything else, such as a full disk.
	ErrFailed = errors.New("failed")
)

// Task is what an agent is given. It holds no answers.
type Task struct {
	Prompt    string            // The instructions, also in the workspace as task.txt.
	Level     string            // "easy", "medium" or "hard" in CORE-Bench.
	Questions []string          // The keys that the report must have, exactly as written.
	Capsule   string            // The capsule's folder, relative to the workspace.
	Options   map[string]string // From --agent-option KEY=VALUE.
	Details   json.RawMessage   // An object that may gain keys, such as the model's name.
}

// Budget is what is left to spend. A nil field has no limit.
type Budget struct {
	Time   time.Duration
	USD    *float64
	Tokens *uint64
}

var agent = func(Task) error { return errors.New("call proctor.Register in an init function") }

// Register names the function that works on the task. If it returns an error the attempt ends
// as agent-error. The report is graded either way.
func Register(run func(Task) error) { agent = run }

// Remaining reports what is left to spend.
func Remaining() Budget {
	defer begin()()
	reply := newReply()
	hostRemaining(reply.address)
	budget := Budget{Time: time.Duration(reply.uint64()) * time.Second}
	if some, usd := reply.tag() == 1, reply.float64(); some {
		budget.USD = &usd
	}
	if some, tokens := reply.tag() == 1, reply.uint64(); some {
		budget.Tokens = &tokens
	}
	return budget
}

// Logf adds a note to the transcript.
func Logf(format string, arguments ...any) {
	message := fmt.Sprintf(format, arguments...)
	defer begin()()
	hostLog(putString(message))
}

// Submit writes report.json, from question to answer. The last one written is graded.
func Submit(answers map[string]any) error {
	report, err := json.MarshalIndent(answers, "", "  ")
	if err != nil {
		return err
	}
	return WriteFile("report.json", report)
}

// run is the component's export. Each pair of parameters is a field of the assignment.
func run(prompt, level, questions, capsule, options, details span) uint32 {
	task := Task{
		Prompt:    prompt.string(),
		Level:     level.string(),
		Questions: getList(questions, (*cursor).string),
		Capsule:   capsule.string(),
		Options:   map[string]string{},
		Details:   details.bytes(),
	}
	for _, pair := range getList(options, func(c *cursor) [2]string { return [2]string{c.string(), c.string()} }) {
		task.Options[pair[0]] = pair[1]
	}
	outcome := words{0, 0, 0}
	if err := agent(task); err != nil {
		outcome = words{1}.string(err.Error())
	}
	return outcome.put()
}
