package seal

// window is the counters that have come lately, as a ring of bits. The word of the highest is only partly in
// use, so 17 words remember at least the 1,024 before it.
type window struct {
	top   uint64 // the word of the highest counter
	words [17]uint64
}

// add reports whether a counter is certain to be new.
func (w *window) add(counter uint64) bool {
	const size = uint64(len(w.words))
	word, bit := counter/64, uint64(1)<<(counter%64)
	if word+size <= w.top {
		return false
	}
	for stale := word; stale > w.top && word-stale < size; stale-- {
		w.words[stale%size] = 0
	}
	w.top = max(w.top, word)
	isNew := w.words[word%size]&bit == 0
	w.words[word%size] |= bit
	return isNew
}
