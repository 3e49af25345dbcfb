package proctor

// Figure is a picture as [LoadFigure] found it. The host issues it, and it lasts for the attempt.
type Figure string

// LoadFigure takes a copy of an image in the workspace, or of a PDF's page (from 1; 0 for none).
func LoadFigure(path string, page uint32) (Figure, error) {
	defer begin()()
	reply := newReply()
	address, length := putString(path)
	hostLoad(address, length, flag(page > 0), page, reply.address)
	if err := reply.result(4); err != nil {
		return "", err
	}
	return Figure(reply.string()), nil
}

// Ask puts a question about figures to the run's vision model.
func Ask(question string, figures ...Figure) (string, error) {
	defer begin()()
	reply := newReply()
	w := words{}.string(question).figures(figures)
	hostAsk(w[0], w[1], w[2], w[3], reply.address)
	if err := reply.result(4); err != nil {
		return "", err
	}
	return reply.string(), nil
}

func (w words) figures(figures []Figure) words {
	return putList(w, figures, func(figure Figure) words { return words{}.string(string(figure)) })
}
