// Four plots over one time axis, each under its latest reading or the one at the cursor.
import { el, note } from "./elements.js";
import { duration, number, queueOutlastsMean } from "./format.js";

const compact = n => n.toLocaleString("en", { notation: "compact" });
const whole = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap(n => [n, 2 * n, 5 * n]);
const measures = [
  { key: "rate", title: "Transactions a second", colour: "--blue", format: number, tick: compact, least: 2, steps: whole },
  { key: "wait", title: "Mean wait", colour: "--amber", format: duration, tick: duration, least: 0.002 },
  { key: "busy", title: "Server connections in use", colour: "--blue", format: number, tick: compact, least: 2, steps: whole },
  { key: "waiting", title: "Clients waiting", colour: "--amber", format: number, tick: compact, least: 2, steps: whole },
];
const height = 124;
// A time label is centred on its tick, which may be at the very edge.
const halfTimeLabel = 20;
const font = "11px Inter, system-ui, sans-serif";

const paint = (name, alpha = "") => () => getComputedStyle(document.body).getPropertyValue(name) + alpha;
const clock = (seconds, timeStyle) => new Date(seconds * 1000).toLocaleTimeString("en-GB", { timeStyle });

function options(measure, onCursor) {
  const axis = { font, stroke: paint("--quiet"), ticks: { show: false }, gap: 4 };
  return {
    width: 0, height, padding: [10, halfTimeLabel, 0, 0], legend: { show: false },
    cursor: { y: false, drag: { x: false }, sync: { key: "time" } },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - 60), last] },
      y: { range: (_, __, most) => [0, Math.max(most * 1.1, measure.least)] },
    },
    axes: [
      { ...axis, size: 22, space: 50, incrs: [60, 120, 300, 600], grid: { show: false }, values: (_, ticks) => ticks.map(t => clock(t, "short")) },
      {
        ...axis, size: measure.steps ? 36 : 52, space: 26, incrs: measure.steps, grid: { stroke: paint("--line"), width: 1 },
        values: (_, ticks) => ticks.map(t => t ? measure.tick(t) : "0"),
      },
    ],
    series: [{}, { stroke: paint(measure.colour), fill: paint(measure.colour, "22"), width: 1.5, points: { show: false } }],
    hooks: { setCursor: [onCursor] },
  };
}

function addPlot(parent, measure) {
  const caption = el("div", "quiet small"), reading = el("div", "reading"), canvas = el("div");
  parent.append(el("div", "", caption, reading, canvas));
  const format = value => value === null ? "–" : measure.format(value);
  let present;
  const read = ({ data: [times, values], cursor: { idx } }) => {
    if (times[idx]) {
      caption.textContent = measure.title;
      reading.replaceChildren(format(values[idx]), " ", note(clock(times[idx], "medium")));
    } else {
      caption.textContent = present?.title ?? measure.title;
      reading.textContent = format(present ? present.value : values.at(-1));
    }
  };
  const now = Date.now() / 1000;
  const plot = new uPlot(options(measure, read), [[now], [0]], canvas);
  new ResizeObserver(() => plot.setSize({ width: canvas.clientWidth, height })).observe(canvas);
  return (history, readings) => {
    const now = Date.now() / 1000;
    present = readings[measure.key];
    plot.setData(history.times.length ? [history.times, history[measure.key]] : [[now - 60, now], [0, 0]]);
    read(plot);
  };
}

// addPlots returns the function that draws a history. Its queue is newer than the history's last second.
export function addPlots(parent) {
  const draws = measures.map(measure => addPlot(parent, measure));
  return (history, queue) => {
    // A second in which clients waited and none got a backend has no mean wait.
    const wait = history.wait.map((mean, i) => mean === 0 && history.waiting[i] > 0 ? null : mean);
    const readings = { waiting: { value: queue.waiting } };
    if (wait.at(-1) === null || queueOutlastsMean(queue.max_wait, wait.at(-1) ?? 0)) {
      readings.wait = { title: "Longest wait now", value: queue.max_wait };
    }
    draws.forEach(draw => draw({ ...history, wait }, readings));
  };
}
