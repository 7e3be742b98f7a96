// Package benchmark is make bench: it measures troupe and Apache ZooKeeper in turn, and writes a report.
// It also tests troupe bench against Java. It is not offered to other programs.
package benchmark

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/troupe/troupe/bench"
)

// report is all that a run has found.
type report struct {
	Machine  string     `json:"machine"`
	Method   []string   `json:"method"`
	Sections []*section `json:"sections"`
	// Runs are the results of troupe bench behind the figures.
	Runs map[string]bench.Result `json:"runs"`
}

// section is a table and a chart that compare the first side with the others.
type section struct {
	File    string    `json:"file"`
	Title   string    `json:"title"`
	Method  string    `json:"method"`
	Sides   []string  `json:"sides"`
	Figures []*figure `json:"figures"`
	// isFloor says that the other side is a bound, of which the first has a share.
	isFloor bool
}

// figure is one quantity, on all sides.
type figure struct {
	Name string `json:"name"`
	Unit unit   `json:"unit"`
	// Samples has a value for each side and each run.
	Samples  [][]float64 `json:"samples"`
	Headline bool        `json:"headline"`
	isFloor  bool
}

type unit string

const (
	perSecond unit = "/s"
	millis    unit = "ms"
	micros    unit = "µs"
	mebibytes unit = "MiB"
)

func (r *report) section(file, title, method string, sides []string) *section {
	s := &section{File: file, Title: title, Method: method, Sides: sides}
	r.Sections = append(r.Sections, s)
	return s
}

// add takes one run's value.
func (s *section) add(side int, name string, u unit, value float64) *figure {
	i := slices.IndexFunc(s.Figures, func(f *figure) bool { return f.Name == name })
	if i < 0 {
		i, s.Figures = len(s.Figures), append(s.Figures, &figure{Name: name, Unit: u, Samples: make([][]float64, len(s.Sides)), isFloor: s.isFloor})
	}
	f := s.Figures[i]
	f.Samples[side] = append(f.Samples[side], value)
	return f
}

// percentile is 0 if there are no values.
func percentile(values []float64, percent int) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[(len(values)*percent+99)/100-1]
}

func (f *figure) value(side int) float64 { return percentile(f.Samples[side], 50) }

// ratio is the median of how many times better the first side was than another, run by run. Only of a rate is more better.
func (f *figure) ratio(other int) float64 {
	var ratios []float64
	for run := range min(len(f.Samples[0]), len(f.Samples[other])) {
		ratio := f.Samples[other][run] / f.Samples[0][run]
		if f.Unit == perSecond {
			ratio = 1 / ratio
		}
		ratios = append(ratios, ratio)
	}
	return percentile(ratios, 50)
}

func (f *figure) verdict(other int) string {
	switch ratio := f.ratio(other); {
	case ratio == 0 || math.IsNaN(ratio) || math.IsInf(ratio, 0):
		return "no ratio"
	case f.isFloor:
		return fmt.Sprintf("%.0f%%", 100*ratio)
	case max(ratio, 1/ratio) < 1.05:
		return "equal"
	case ratio > 1:
		return fmt.Sprintf("%.1f× better", ratio)
	default:
		return fmt.Sprintf("%.1f× worse", 1/ratio)
	}
}

func (f *figure) text(side int) string {
	if f.Unit == perSecond {
		return threeDigits(f.value(side)) + string(f.Unit)
	}
	return threeDigits(f.value(side)) + " " + string(f.Unit)
}

// threeDigits is more than a run can repeat.
func threeDigits(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64)
	number := strconv.FormatFloat(rounded, 'f', -1, 64)
	for i := len(number) - 3; rounded >= 1000 && i > 0; i -= 3 {
		number = number[:i] + "," + number[i:]
	}
	return number
}

func (s *section) table() string {
	var text strings.Builder
	fmt.Fprintf(&text, "| | %s |", strings.Join(s.Sides, " | "))
	for _, other := range s.Sides[1:] {
		fmt.Fprintf(&text, " Against %s |", other)
	}
	fmt.Fprintf(&text, "\n|---|%s\n", strings.Repeat("---:|", 2*len(s.Sides)-1))
	for _, f := range s.Figures {
		fmt.Fprintf(&text, "| %s |", f.Name)
		for side := range s.Sides {
			fmt.Fprintf(&text, " %s |", f.text(side))
		}
		for other := 1; other < len(s.Sides); other++ {
			fmt.Fprintf(&text, " %s |", f.verdict(other))
		}
		text.WriteString("\n")
	}
	return text.String()
}

// figures is the text of report.md, and of the manual.
func (r *report) figures() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\n", r.Machine)
	for _, line := range r.Method {
		fmt.Fprintf(&text, "- %s\n", line)
	}
	for _, s := range r.Sections {
		fmt.Fprintf(&text, "\n### %s\n\n%s\n\n%s", s.Title, s.Method, s.table())
	}
	return text.String()
}

func (r *report) headline() *section {
	headline := &section{Title: "Each row has a scale of its own", Sides: r.Sections[0].Sides}
	for _, s := range r.Sections {
		for _, f := range s.Figures {
			if f.Headline {
				headline.Figures = append(headline.Figures, f)
			}
		}
	}
	return headline
}

// write makes report.md, report.json and the charts.
func (r *report) write(dir string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	files := map[string]string{
		"report.md":   "# troupe and Apache ZooKeeper\n\n![The headline figures](headline.svg)\n\n" + r.figures(),
		"report.json": string(data) + "\n", "headline.svg": r.headline().chart(),
	}
	for _, s := range r.Sections {
		files[s.File+".svg"] = s.chart()
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// What lies between these lines of performance.md is written by make bench.
const beginMark, endMark = "<!-- make bench DOCS=1 writes from here -->\n", "<!-- to here -->\n"

// publish puts the figures and the README's chart into the manual.
func (r *report) publish(docs string) error {
	path := filepath.Join(docs, "performance.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), beginMark)
	_, after, isMarked := strings.Cut(rest, endMark)
	if !isMarked {
		return fmt.Errorf("%s lacks the lines %q and %q", path, beginMark, endMark)
	}
	return errors.Join(
		os.WriteFile(path, []byte(before+beginMark+"\n"+r.figures()+"\n"+endMark+after), 0o644),
		os.WriteFile(filepath.Join(docs, "headline.svg"), []byte(r.headline().chart()), 0o644),
	)
}
