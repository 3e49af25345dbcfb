// Makes each call and logs what came back. tests/e2e/languages/conformance.rs knows what should.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"proctor"
)

func init() {
	proctor.Register(func(task proctor.Task) error {
		switch task.Options["part"] {
		case "load":
			return load(task)
		case "additions":
			additions(task)
		default:
			calls(task)
		}
		return nil
	})
}

func main() {}

var log = proctor.Logf

func calls(task proctor.Task) {
	text, question := task.Options["text"], task.Questions[len(task.Questions)-1]
	log("task: %s %s %s", task.Level, task.Capsule, question)
	log("prompt: %d %d", bit(strings.Contains(task.Prompt, question)), bit(bytes.Contains(task.Details, []byte(`"model"`))))
	budget := proctor.Remaining()
	log("budget: %d %.1f %d", bit(budget.Time > time.Minute), *budget.USD, *budget.Tokens)

	must(0, proctor.WriteFile("é/data", pattern(256)))
	must(0, proctor.WriteFile("é/sub/日本", []byte(text)))
	log("read: %x", must(proctor.ReadAt("é/data", 254, 4)))
	log("text: %s", must(proctor.ReadFile("é/sub/日本")))

	output := must(proctor.Exec(task.Options["command"], 0))
	log("exec: %d %s %s %d", output.ExitCode, output.Stdout, output.Stderr, output.OmittedBytes)
	output = must(proctor.Exec("seq 1000000; sleep 600", 2*time.Second))
	log("timeout: %d %d", bit(output.TimedOut), bit(output.OmittedBytes > 0))
	for _, entry := range must(proctor.ReadDir("é")) {
		log("entry: %s %s %d", entry.Name, entry.Kind, entry.Size*bit(entry.Kind == proctor.File))
	}

	figures := []proctor.Figure{must(proctor.LoadFigure("/results/figure1.png", 0)), must(proctor.LoadFigure("/results/figure2.pdf", 1))}
	log("ask: %s", must(proctor.Ask(text, figures...)))

	request := proctor.Request{
		Messages: []proctor.Message{proctor.System("system " + text), proctor.User{Text: "user " + text, Figures: figures[:1]}},
		Tools:    []proctor.Tool{{Name: "echo", Description: text, Parameters: []byte(`{"type": "object"}`)}},
		Settings: map[string]any{"max_tokens": 77},
	}
	reply := must(proctor.Chat(request))
	call := reply.ToolCalls[0]
	log("chat: %s %s %s", reply.Text, call.Name, call.Arguments)
	log("reply: %d %d", bit(reply.ID != ""), bit(bytes.Contains(reply.Details, []byte(`"usage"`))))
	result := proctor.ToolResult{CallID: call.ID, Content: "result " + text, Figures: figures[1:], IsError: true}
	request.Messages, request.Settings = append(request.Messages, reply, result), nil
	log("again: %s", must(proctor.Chat(request)).Text)

	fails(proctor.ReadFile("missing"))
	fails(proctor.ReadDir("missing"))
	fails(proctor.ReadFile("é/link"))
	fails(proctor.LoadFigure("/results/figure2.pdf", 99))
	fails(say(text, map[string]any{"nonsense": 1}))
	fails(say("overflow", nil))
	must(say("spend", nil))
	fails(say(text, nil))

	before := time.Now()
	time.Sleep(50 * time.Millisecond)
	log("slept: %d", bit(time.Since(before) >= 50*time.Millisecond))
	log("~ %d %d \xff", time.Now().UnixNano(), rand.Uint64())
	fmt.Println("printed", text)
}

// additions makes the calls that 1.1.0 added.
func additions(task proctor.Task) {
	text, pdf := task.Options["text"], "/results/figure2.pdf"
	region := must(proctor.LoadRegion(pdf, 1, proctor.Region{Left: 0.125, Top: 0.25, Right: 0.5, Bottom: 1}))
	log("ask: %s", must(proctor.Ask(text, region)))
	fails(proctor.LoadRegion(pdf, 0, proctor.Region{Left: math.NaN(), Right: 1, Bottom: 1}))

	var requests []proctor.Request
	for _, text := range []string{text, "overflow", "user"} {
		requests = append(requests, proctor.Request{Messages: []proctor.Message{proctor.User{Text: text}}})
	}
	for _, outcome := range must(proctor.ChatBatch(requests...)) {
		if fails(nil, outcome.Err); outcome.Err == nil {
			log("batch: %s %d", outcome.Reply.Text, len(outcome.Reply.ToolCalls))
		}
	}
	log("empty: %d", len(must(proctor.ChatBatch())))
}

func load(task proctor.Task) error {
	fails(proctor.Exec("true", 0))
	fails(proctor.Ask("?"))
	fails(say("?", nil))
	log("~ %d", rand.Uint64())
	contents, intact := pattern(65536), uint64(0)
	must(0, proctor.WriteFile("data", contents))
	for range must(strconv.Atoi(task.Options["replies"])) {
		intact += bit(bytes.Equal(must(proctor.ReadAt("data", 0, 65536)), contents))
	}
	log("intact: %d", intact)
	return errors.New(task.Options["text"])
}

func say(text string, settings map[string]any) (proctor.Reply, error) {
	return proctor.Chat(proctor.Request{Messages: []proctor.Message{proctor.User{Text: text}}, Settings: settings})
}

func fails(_ any, err error) {
	for _, kind := range []error{proctor.ErrDenied, proctor.ErrInvalid, proctor.ErrNotFound, proctor.ErrExhausted, proctor.ErrContextFull, proctor.ErrFailed} {
		if errors.Is(err, kind) {
			log("error: %v %d", kind, bit(err.Error() != kind.Error()+": "))
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

func pattern(length int) []byte {
	contents := make([]byte, length)
	for index := range contents {
		contents[index] = byte(index)
	}
	return contents
}
