package proctor

// Figure is a picture as [LoadFigure] found it. The host issues it, and it lasts for the attempt.
type Figure string

// Region is a part of a figure. Each edge is a fraction of its width or height, from the top left corner.
type Region struct{ Left, Top, Right, Bottom float64 }

// LoadFigure takes a copy of an image in the workspace, or of a page (from 1; 0 for none) of a PDF,
// PostScript or TIFF.
func LoadFigure(path string, page uint32) (Figure, error) {
	defer begin()()
	reply := newReply()
	address, length := putString(path)
	hostLoad(address, length, flag(page > 0), page, reply.address)
	return textResult[Figure](reply)
}

// LoadRegion takes only a region, and so keeps the detail that scaling a large figure would lose.
func LoadRegion(path string, page uint32, region Region) (Figure, error) {
	defer begin()()
	reply := newReply()
	address, length := putString(path)
	hostLoadRegion(address, length, flag(page > 0), page, region.Left, region.Top, region.Right, region.Bottom, reply.address)
	return textResult[Figure](reply)
}

// Ask puts a question about figures to the run's vision model.
func Ask(question string, figures ...Figure) (string, error) {
	defer begin()()
	reply := newReply()
	w := words{}.string(question).figures(figures)
	hostAsk(w[0], w[1], w[2], w[3], reply.address)
	return textResult[string](reply)
}

func textResult[T ~string](reply *cursor) (T, error) {
	if err := reply.result(4); err != nil {
		return "", err
	}
	return T(reply.string()), nil
}

func (w words) figures(figures []Figure) words {
	return putList(w, figures, func(figure Figure) words { return words{}.string(string(figure)) })
}
