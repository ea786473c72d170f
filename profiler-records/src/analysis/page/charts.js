// Draws the charts over time. Their data stands in an attribute, and names are only ever painted as text.

/** @typedef {(number | null)[]} Line */
/** @typedef {{phase: string, start_us: number, end_us: number}} Span */
/** @typedef {{start_us: number, step_us: number, spans: Span[]} & Record<string, Line>} Timeline */
/** @typedef {{seconds: number, rows: {node: string, rates: number[]}[]}} Heatmap */
/** @typedef {(value: number) => string} Format */
/** @typedef {{title: string, format: Format, lines: Record<string, string>}} Chart */

const COLOURS = ["#2f7de1", "#e07b12", "#17966b"];
const GREY = "#808893";

/**
 * @param {number} step
 * @param {string[]} units
 * @returns {Format}
 */
function scaled(step, units) {
  return (value) => {
    let unit = 0;
    for (; value >= 1000 && unit + 1 < units.length; unit++) value /= step;
    return Number(value.toPrecision(3)) + units[unit];
  };
}

const bytes = scaled(1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);
const count = scaled(1000, ["", "k", "M", "G"]);

/** @type {Format} */
function elapsed(seconds) {
  if (seconds < 120) return `${Number(seconds.toPrecision(4))} s`;
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  return `${hours}:${String(minutes).padStart(2, "0")}:${String(rest).padStart(2, "0")}`;
}

/** @type {Chart[]} */
const CHARTS = [
  { title: "Bandwidth", format: (it) => `${bytes(it)}/s`, lines: { read: "read_bytes_per_second", written: "write_bytes_per_second" } },
  { title: "GPUs", format: count, lines: { busy: "busy_gpus", held: "held_gpus" } },
  { title: "Metadata", format: (it) => `${count(it)}/s`, lines: { calls: "metadata_calls_per_second" } },
  { title: "CPU and I/O pressure", format: count, lines: { "busy CPUs": "cpus", "share of time waiting": "io_pressure" } },
  { title: "Memory", format: bytes, lines: { memory: "memory_bytes", "page cache": "cache_bytes" } },
  { title: "GPU memory", format: bytes, lines: { memory: "gpu_memory_bytes" } },
  { title: "GPU power", format: scaled(1000, [" W", " kW", " MW"]), lines: { power: "gpu_watts" } },
  { title: "Open descriptors", format: count, lines: { descriptors: "descriptors" } },
  { title: "The nodes' memory", format: bytes, lines: { used: "node_used_bytes", cached: "node_cached_bytes", swapped: "node_swapped_bytes" } },
];

const TIME_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30]
  .concat([1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080, 43200].map((it) => it * 60));
const BYTE_STEPS = Array.from({ length: 60 }, (_, power) => 2 ** power);

/**
 * Shades every other phase, and names those that have room.
 * @param {uPlot} plot
 * @param {Timeline} timeline
 */
function drawPhases(plot, { spans, start_us: origin }) {
  const { ctx, bbox } = plot;
  const ratio = devicePixelRatio;
  /** @param {number} time */
  const x = (time) => Math.min(Math.max(plot.valToPos((time - origin) / 1e6, "x", true), bbox.left), bbox.left + bbox.width);
  ctx.save();
  Object.assign(ctx, { font: `${11 * ratio}px system-ui, sans-serif`, textAlign: "left", textBaseline: "bottom" });
  spans.forEach(({ phase, start_us, end_us }, index) => {
    const [left, width] = [x(start_us), x(end_us) - x(start_us)];
    ctx.fillStyle = `${GREY}${index % 2 ? "26" : "00"}`;
    ctx.fillRect(left, bbox.top - 16 * ratio, width, bbox.height + 16 * ratio);
    ctx.fillStyle = GREY;
    if (ctx.measureText(phase).width + 4 * ratio < width) ctx.fillText(phase, left + 3 * ratio, bbox.top - 2 * ratio);
  });
  ctx.restore();
}

/**
 * @param {HTMLElement} box
 * @param {Timeline} timeline
 * @param {Chart} chart
 */
function draw(box, timeline, { title, format, lines }) {
  const known = Object.entries(lines).filter(([, key]) => timeline[key].some((value) => value !== null));
  if (known.length === 0) return;
  const holder = box.appendChild(document.createElement("div"));
  holder.classList.toggle("full", box.children.length === 1);
  // Each value holds for its step, so the last one needs an end.
  const values = known.map(([, key]) => [...timeline[key], timeline[key].at(-1) ?? null]);
  const times = values[0].map((_, step) => (step * timeline.step_us) / 1e6);
  /** @param {number} time */
  const phaseAt = (time) => timeline.spans.findLast((span) => span.start_us <= timeline.start_us + time * 1e6)?.phase ?? "";
  const grid = { stroke: `${GREY}30`, width: 1 };
  const axis = { stroke: GREY, font: "11px system-ui, sans-serif", grid, ticks: { show: false } };
  const size = () => ({ width: holder.clientWidth, height: holder.classList.contains("full") ? 210 : 150 });
  /** @type {uPlot.Options} */
  const options = {
    title,
    ...size(),
    padding: [18, 16, 0, 0],
    cursor: { y: false, sync: { key: "time" } },
    scales: { x: { time: false }, y: { range: (_, __, most) => [0, most * 1.05 || 1] } },
    axes: [
      { ...axis, size: 24, space: 70, incrs: TIME_STEPS, values: (_, ticks) => ticks.map(elapsed) },
      { ...axis, size: 76, space: 26, ...(format(1024).includes("KiB") && { incrs: BYTE_STEPS }), values: (_, ticks) => ticks.map(format) },
    ],
    series: [
      { label: "at", value: (_, time) => (time === null ? "" : `${elapsed(time)} ${phaseAt(time)}`) },
      ...known.map(([label], index) => /** @type {uPlot.Series} */ ({
        label,
        stroke: COLOURS[index],
        fill: `${COLOURS[index]}20`,
        paths: uPlot.paths.stepped?.({ align: 1 }),
        points: { show: false },
        value: (_, value) => (value === null ? "" : format(value)),
      })),
    ],
    hooks: { drawClear: [(plot) => drawPhases(plot, timeline)] },
  };
  const plot = new uPlot(options, [times, ...values], holder);
  new ResizeObserver(() => plot.setSize(size())).observe(holder);
}

/**
 * A row for each node, darker where it moved more. Names show where they fit, and on pointing.
 * @param {HTMLElement} box
 * @param {Heatmap} heatmap
 */
function drawHeatmap(box, { seconds, rows }) {
  const holder = box.appendChild(document.createElement("div"));
  holder.className = "full";
  const canvas = holder.appendChild(document.createElement("canvas"));
  const ctx = canvas.getContext("2d");
  if (!ctx) return;
  const [left, rowHeight] = [120, Math.min(18, 720 / rows.length)];
  const [columns, bottom] = [rows[0].rates.length, rows.length * rowHeight];
  const peak = rows.reduce((most, { rates }) => Math.max(most, ...rates), 1);
  const columnWidth = () => (holder.clientWidth - left) / columns;
  const paint = () => {
    const width = holder.clientWidth;
    Object.assign(canvas, { width: width * devicePixelRatio, height: (bottom + 20) * devicePixelRatio });
    canvas.style.width = "100%";
    ctx.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(ctx, { font: "11px system-ui, sans-serif", textBaseline: "middle", textAlign: "right" });
    rows.forEach(({ node, rates }, row) => {
      const top = row * rowHeight;
      Object.assign(ctx, { fillStyle: GREY, globalAlpha: 1 });
      if (row % Math.ceil(14 / rowHeight) === 0) ctx.fillText(node, left - 6, top + Math.max(rowHeight / 2, 6), left - 8);
      ctx.fillStyle = COLOURS[0];
      rates.forEach((rate, column) => {
        const [from, to] = [column, column + 1].map((edge) => Math.round(left + edge * columnWidth()));
        ctx.globalAlpha = rate > 0 ? 0.15 + 0.85 * (rate / peak) : 0.04;
        ctx.fillRect(from, top, to - from, rowHeight - Number(rowHeight > 6));
      });
    });
    Object.assign(ctx, { fillStyle: GREY, globalAlpha: 1 });
    for (const part of [0, 0.25, 0.5, 0.75, 1]) {
      ctx.textAlign = part === 1 ? "right" : "left";
      ctx.fillText(elapsed(Number((seconds * part).toPrecision(3))), left + (width - left) * part, bottom + 11);
    }
  };
  paint();
  addEventListener("resize", paint);
  canvas.addEventListener("mousemove", ({ offsetX, offsetY }) => {
    const [row, column] = [rows[Math.floor(offsetY / rowHeight)], Math.floor((offsetX - left) / columnWidth())];
    const rate = row?.rates[column];
    canvas.title = rate === undefined ? "" : `${row.node} at ${elapsed((seconds * column) / columns)}: ${bytes(rate)}/s`;
  });
}

for (const box of document.querySelectorAll("div[data-charts]")) {
  if (!(box instanceof HTMLElement)) continue;
  /** @type {{timeline?: Timeline, heatmap?: Heatmap}} */
  const { timeline, heatmap } = JSON.parse(box.dataset.charts ?? "");
  if (timeline) for (const chart of CHARTS) draw(box, timeline, chart);
  if (heatmap) drawHeatmap(box, heatmap);
}
