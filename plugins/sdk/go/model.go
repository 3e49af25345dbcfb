package proctor

import "encoding/json"

// Message is a [System], [User], [Reply] or [ToolResult].
type Message interface{ encode() words }

// System holds standing instructions.
type System string

// User is a turn of the agent's.
type User struct {
	Text    string
	Figures []Figure
}

// Reply is a turn of the model's. Send it back as it is, so that the model keeps its reasoning.
type Reply struct {
	Text      string
	ToolCalls []ToolCall
	ID        string          // Issued by the host. Empty in a turn that you wrote.
	Details   json.RawMessage // An object that may gain keys: stop, usage, cost_usd, reasoning.
}

// ToolCall is the model's request to run a tool.
type ToolCall struct {
	ID, Name  string
	Arguments string // JSON as the model wrote it, so possibly malformed.
}

// ToolResult answers a [ToolCall].
type ToolResult struct {
	CallID, Content string
	Figures         []Figure
	IsError         bool
}

// Request is what [Chat] sends.
type Request struct {
	Messages []Message
	Tools    []Tool
	// Settings include max_tokens, temperature, tool_choice, response_schema, reasoning_effort and stop.
	// The setting model names one of the run's extra models, which the task's details list.
	Settings map[string]any
}

// Outcome is what one request of a batch came to.
type Outcome struct {
	Reply Reply
	Err   error
}

// Chat asks the run's chat model once. It offers the tools and runs none: [Request.Converse] does that.
func Chat(request Request) (Reply, error) {
	defer begin()()
	reply := newReply()
	w, err := request.encode()
	if err != nil {
		return Reply{}, err
	}
	hostChat(w[0], w[1], w[2], w[3], w[4], w[5], reply.address)
	return decodeReply(reply)
}

// ChatBatch makes the requests at once, and returns the outcome of each, in order.
// The error is for settings that cannot be written as JSON, and then no request is made.
func ChatBatch(requests ...Request) ([]Outcome, error) {
	defer begin()()
	reply := newReply()
	var all words
	for _, request := range requests {
		w, err := request.encode()
		if err != nil {
			return nil, err
		}
		all = append(all, w...)
	}
	hostChatBatch(all.put(), uint32(len(requests)), reply.address)
	return getList(reply.span(), func(c *cursor) Outcome {
		// An error takes the room of a reply.
		answer, err := decodeReply(&cursor{c.address})
		c.address += largestResult
		return Outcome{answer, err}
	}), nil
}

func (r Request) encode() (words, error) {
	settings := []byte("{}")
	if r.Settings != nil {
		var err error
		if settings, err = json.Marshal(r.Settings); err != nil {
			return nil, err
		}
	}
	w := putList(nil, r.Messages, func(message Message) words {
		// Every case takes the room of the largest.
		padded := make(words, 10)
		copy(padded, message.encode())
		return padded
	})
	return putList(w, r.Tools, func(tool Tool) words {
		return words{}.string(tool.Name, tool.Description, string(tool.Parameters))
	}).string(string(settings)), nil
}

func decodeReply(reply *cursor) (Reply, error) {
	if err := reply.result(4); err != nil {
		return Reply{}, err
	}
	answer := Reply{Text: reply.string()}
	answer.ToolCalls = getList(reply.span(), func(c *cursor) ToolCall {
		return ToolCall{c.string(), c.string(), c.string()}
	})
	if some, id := reply.tag() == 1, reply.span(); some {
		answer.ID = id.string()
	}
	answer.Details = reply.span().bytes()
	return answer, nil
}

func (m System) encode() words { return words{0}.string(string(m)) }

func (m User) encode() words { return words{1}.string(m.Text).figures(m.Figures) }

func (m Reply) encode() words {
	w := putList(words{2}.string(m.Text), m.ToolCalls, func(call ToolCall) words {
		return words{}.string(call.ID, call.Name, call.Arguments)
	})
	return append(w, flag(m.ID != "")).string(m.ID, "{}")
}

func (m ToolResult) encode() words {
	return append(words{3}.string(m.CallID, m.Content).figures(m.Figures), flag(m.IsError))
}
