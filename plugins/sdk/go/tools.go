package proctor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Done is for a tool to return, to end [Request.Converse].
var Done = errors.New("done")

// ErrStepLimit means that the model was still calling tools after the last step allowed.
var ErrStepLimit = errors.New("the model had not finished at the last step")

// Tool is what the model is told of a function, and the function.
type Tool struct {
	Name, Description string
	Parameters        json.RawMessage // A JSON Schema.
	Run               func(arguments string) (string, error)
}

// NewTool makes a tool whose arguments, which the JSON Schema describes, are decoded into a struct.
func NewTool[A any](name, description, schema string, run func(A) (string, error)) Tool {
	return Tool{name, description, json.RawMessage(schema), func(text string) (string, error) {
		var arguments A
		if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &arguments); err != nil {
			return "", fmt.Errorf("the arguments do not fit the schema: %w", err)
		}
		return run(arguments)
	}}
}

// Converse asks the model and runs the tools that it calls, adding to the request's messages,
// until it calls none or one returns [Done]. Any other error of a tool's is shown to the model.
func (r *Request) Converse(maxSteps int) (Reply, error) {
	for range maxSteps {
		reply, err := Chat(*r)
		if err != nil {
			return Reply{}, err
		}
		if reply.isGarbled() {
			continue
		}
		r.Messages = append(r.Messages, reply)
		finished := len(reply.ToolCalls) == 0
		for _, call := range reply.ToolCalls {
			content, err := r.answer(call)
			done := errors.Is(err, Done)
			result := ToolResult{CallID: call.ID, Content: content, IsError: err != nil && !done}
			if err != nil {
				result.Content = err.Error()
			}
			r.Messages = append(r.Messages, result)
			finished = finished || done
		}
		if finished {
			return reply, nil
		}
	}
	return Reply{}, ErrStepLimit
}

// isGarbled says that the model tried to call a tool, and the provider could not parse the call.
func (m Reply) isGarbled() bool {
	var details struct{ Stop string }
	return len(m.ToolCalls) == 0 && json.Unmarshal(m.Details, &details) == nil && details.Stop == "malformed-tool-call"
}

func (r *Request) answer(call ToolCall) (string, error) {
	index := slices.IndexFunc(r.Tools, func(tool Tool) bool { return tool.Name == call.Name })
	if index < 0 {
		return "", fmt.Errorf("there is no tool %s", call.Name)
	}
	return r.Tools[index].Run(call.Arguments)
}
