// An agent for Proctor: a model that has a shell, a pair of eyes and a way to answer.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"proctor"
)

const system = `You reproduce the results of a scientific paper from its code and data.
Read before you run. Never wait at a prompt. Finish by calling submit, and guess if you must.`

func init() { proctor.Register(run) }

// The host calls run instead.
func main() {}

var bash = proctor.NewTool("bash", "Runs a command in the capsule's container.",
	`{"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}`,
	func(arguments struct{ Command string }) (string, error) {
		output, err := proctor.Exec(arguments.Command, 10*time.Minute)
		return output.String(), err
	})

var look = proctor.NewTool("look", "Answers a question about a figure, or about the first page of a PDF.",
	`{"type": "object", "properties": {"path": {"type": "string"}, "question": {"type": "string"},
	  "region": {"type": "array", "items": {"type": "number"},
	    "description": "A part to see closely: left, top, right and bottom, each from 0 to 1."}},
	  "required": ["path", "question"]}`,
	func(arguments struct {
		Path, Question string
		Region         []float64
	}) (string, error) {
		region := proctor.Region{Right: 1, Bottom: 1}
		if edges := arguments.Region; len(edges) == 4 {
			region = proctor.Region{Left: edges[0], Top: edges[1], Right: edges[2], Bottom: edges[3]}
		}
		figure, err := proctor.LoadRegion(arguments.Path, 0, region)
		if err != nil {
			return "", err
		}
		return proctor.Ask(arguments.Question, figure)
	})

func submit(questions []string) proctor.Tool {
	return proctor.NewTool("submit", "Ends the task. Give a bare number, string or list for each question, in order.",
		`{"type": "object", "properties": {"answers": {"type": "array", "items": {}}}, "required": ["answers"]}`,
		func(arguments struct{ Answers []json.RawMessage }) (string, error) {
			if len(arguments.Answers) != len(questions) {
				return "", fmt.Errorf("give one answer for each of these: %q", questions)
			}
			if err := report(questions, func(index int) any { return arguments.Answers[index] }); err != nil {
				return "", err
			}
			return "", proctor.Done
		})
}

func report(questions []string, answer func(index int) any) error {
	answers := map[string]any{}
	for index, question := range questions {
		answers[question] = answer(index)
	}
	return proctor.Submit(answers)
}

func run(task proctor.Task) error {
	entries, err := proctor.ReadDir(task.Capsule)
	if err != nil {
		return err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	listing := task.Capsule + " holds: " + strings.Join(names, ", ")
	proctor.Logf("%s", listing)

	request := proctor.Request{
		Messages: []proctor.Message{proctor.System(system), proctor.User{Text: task.Prompt + "\n\n" + listing}},
		Tools:    []proctor.Tool{bash, look, submit(task.Questions)},
	}
	_, err = request.Converse(100)
	switch {
	case errors.Is(err, proctor.ErrDenied):
		proctor.Logf("Without a model I cannot answer: %v", err)
		return report(task.Questions, func(int) any { return "unknown" })
	case errors.Is(err, proctor.ErrExhausted), errors.Is(err, proctor.ErrStepLimit):
		proctor.Logf("Stopping: %v", err)
		return nil
	}
	return err
}
