package bench

import (
	"fmt"
	"strings"
)

type bar struct {
	name  string
	value float64
	ours  bool
}

type panel struct {
	title string
	bars  []bar
}

// plot draws panels side by side as SVG. They have the same names, and each its own scale.
func plot(title string, panels []panel) string {
	const nameWidth, panelWidth, barWidth, top, row = 210, 270, 210, 64, 26
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#222">`+"\n",
		nameWidth+len(panels)*panelWidth, top+len(panels[0].bars)*row+10)
	fmt.Fprintf(&svg, `<rect width="100%%" height="100%%" fill="#fff"/><text x="10" y="22" font-weight="bold">%s</text>`+"\n", title)
	for i, b := range panels[0].bars {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", nameWidth-10, top+i*row+14, b.name)
	}
	for column, p := range panels {
		x, longest := nameWidth+column*panelWidth, 0.0
		fmt.Fprintf(&svg, `<text x="%d" y="%d">%s</text>`+"\n", x, top-12, p.title)
		for _, b := range p.bars {
			longest = max(longest, b.value)
		}
		for i, b := range p.bars {
			width, colour := int(b.value/longest*barWidth), map[bool]string{false: "#9aa5b1", true: "#1f6feb"}[b.ours]
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/><text x="%d" y="%d">%.1f</text>`+"\n",
				x, top+i*row, width, row-7, colour, x+width+6, top+i*row+14, b.value)
		}
	}
	return svg.String() + "</svg>\n"
}
