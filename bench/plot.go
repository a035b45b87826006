//go:build linux

package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// comparison is every target's runs of one workload. The first is the baseline, and the second is plotted.
type comparison struct {
	workload string
	all      []series
}

// plot draws each round's ratio as a dot and their median as a bar, on a logarithmic scale. Further right is more.
func plot(comparisons []comparison) string {
	const (
		left, top, panel, gap, row = 130, 46, 230, 30, 22
		octaves                    = 2 // The scale covers this many doublings on either side of 1x.
	)
	panels := []metric{tps, cpuPerTransaction, p99}
	bottom := top + row*len(comparisons)
	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#333">`,
		left+len(panels)*(panel+gap), bottom+26)
	draw(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	for i, m := range panels {
		at := func(ratio float64) float64 {
			return float64(left+i*(panel+gap)) + panel/2*(1+max(-1, min(1, math.Log2(ratio)/octaves)))
		}
		better := map[bool]string{true: "more", false: "less"}[m == tps]
		draw(`<text x="%.0f" y="18" text-anchor="middle" font-weight="bold">%s: %s is better</text>`, at(1), m, better)
		for _, ratio := range []float64{0.25, 0.5, 1, 2, 4} {
			draw(`<path d="M%.0f %dV%d" stroke="#ccc"/><text x="%[1]f" y="%[2]d" dy="-5" text-anchor="middle">%[4]gx</text>`, at(ratio), top-4, bottom, ratio)
		}
		for j, c := range comparisons {
			found, y := ratios(m, c.all[1].rounds, c.all[0].rounds), top+j*row+row/2
			if i == 0 {
				draw(`<text x="%d" y="%d" dy="4" text-anchor="end">%s</text>`, left-12, y, html.EscapeString(c.workload))
			}
			if len(found) == 0 {
				continue
			}
			median := quantile(found, 0.5)
			colour := map[bool]string{true: "#7fb3d5", false: "#f0a35e"}[(median >= 1) == (m == tps)]
			draw(`<path d="M%.1f %dH%.1f" stroke="%s" stroke-width="14"/>`, at(1), y, at(median), colour)
			for _, ratio := range found {
				draw(`<circle cx="%.1f" cy="%d" r="1.8" opacity=".6"/>`, at(ratio), y)
			}
		}
	}
	draw(`<text x="%d" y="%d">Ratios of %s to %s. Bars are medians, blue for better and orange for worse; dots are rounds.</text></svg>`,
		left, bottom+18, html.EscapeString(comparisons[0].all[1].target), html.EscapeString(comparisons[0].all[0].target))
	return svg.String()
}
