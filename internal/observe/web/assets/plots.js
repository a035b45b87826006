// Four plots over one time axis, each under its latest reading or the one at the cursor.
import { duration, el, number } from "./elements.js";

const compact = n => n.toLocaleString("en", { notation: "compact" });
const whole = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap(n => [n, 2 * n, 5 * n]);
const measures = [
  { key: "rate", title: "Transactions a second", colour: "--blue", format: number, tick: compact, least: 2, steps: whole },
  { key: "wait", title: "Mean wait", colour: "--amber", format: duration, tick: duration, least: 0.002 },
  { key: "busy", title: "Backends in use", colour: "--blue", format: number, tick: compact, least: 2, steps: whole },
  { key: "waiting", title: "Clients waiting", colour: "--amber", format: number, tick: compact, least: 2, steps: whole },
];
const height = 124;
const font = "11px Inter, system-ui, sans-serif";

const paint = (name, alpha = "") => () => getComputedStyle(document.body).getPropertyValue(name) + alpha;
const clock = (seconds, timeStyle) => new Date(seconds * 1000).toLocaleTimeString([], { timeStyle, hourCycle: "h23" });

function options(measure, onCursor) {
  const axis = { font, stroke: paint("--quiet"), ticks: { show: false }, gap: 4 };
  return {
    width: 0, height, padding: [10, 14, 0, 0], legend: { show: false },
    cursor: { y: false, drag: { x: false }, sync: { key: "time" } },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - 60), last] },
      y: { range: (_, __, most) => [0, Math.max(most * 1.1, measure.least)] },
    },
    axes: [
      { ...axis, size: 22, space: 50, incrs: [60, 120, 300, 600], grid: { show: false }, values: (_, ticks) => ticks.map(t => clock(t, "short")) },
      {
        ...axis, size: measure.steps ? 34 : 46, space: 26, incrs: measure.steps, grid: { stroke: paint("--line"), width: 1 },
        values: (_, ticks) => ticks.map(t => t ? measure.tick(t) : "0"),
      },
    ],
    series: [{}, { stroke: paint(measure.colour), fill: paint(measure.colour, "22"), width: 1.5, points: { show: false } }],
    hooks: { setCursor: [onCursor] },
  };
}

function addPlot(parent, measure) {
  const title = el("div", "caption quiet small"), reading = el("div", "reading"), canvas = el("div");
  parent.append(el("div", "", title, reading, canvas));
  let present;
  const read = ({ data: [times, values], cursor: { idx } }) => {
    title.textContent = times[idx] ? `${clock(times[idx], "medium")} · ${measure.title}` : measure.title;
    reading.textContent = measure.format(values[idx] ?? present ?? values.at(-1) ?? 0);
  };
  const plot = new uPlot(options(measure, read), [[], []], canvas);
  new ResizeObserver(() => plot.setSize({ width: canvas.clientWidth, height })).observe(canvas);
  return (history, live) => {
    const now = Date.now() / 1000;
    present = live[measure.key];
    plot.setData(history.times.length ? [history.times, history[measure.key]] : [[now - 60, now], [0, 0]]);
    read(plot);
  };
}

// addPlots returns the function that draws a history. Readings in live are newer than its last second.
export function addPlots(parent) {
  const draws = measures.map(measure => addPlot(parent, measure));
  return (history, live) => draws.forEach(draw => draw(history, live));
}
