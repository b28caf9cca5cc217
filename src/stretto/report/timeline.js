// The zoomable timeline. Positions are in bins from the start of a document; see timeline.py.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("timeline-data").textContent);
const canvas = document.querySelector("#timeline canvas");
const context = canvas.getContext("2d");
const AXIS = 26, LABEL_HEIGHT = 12, FONT = "11px system-ui, sans-serif", DAY = 86400;
const rowCount = Math.max(data.rows.length, 1);
const height = Math.min(640, rowCount * Math.max(12, Math.min(28, Math.floor(420 / rowCount))));
const lanes = Math.min(rowCount, height); // Rows share a lane when there are more than pixels.
const marks = await unpack();
const view = { document: null, from: 0, to: 1, group: null, left: 0, width: 1, shown: [] };

async function unpack() {
  const bytes = Uint8Array.from(atob(data.marks), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const buffer = await new Response(stream).arrayBuffer(), n = data.count;
  const time = new Float64Array(buffer, 0, n);
  for (let i = 1; i < n; i++) time[i] += time[i - 1];
  return {
    time,
    duration: new Float32Array(buffer, 8 * n, n),
    row: new Int32Array(buffer, 12 * n, n),
    group: new Int32Array(buffer, 16 * n, n),
  };
}

const timeAt = (bin) => view.document.start + bin * data.width;
const binAt = (x) => view.from + ((x - view.left) / view.width) * (view.to - view.from);
const xOf = (bin) => view.left + ((bin - view.from) / (view.to - view.from)) * view.width;

function written(time, step = data.width) {
  if (!data.timestamps) {
    return String(Number(time.toFixed(Math.min(12, Math.max(0, Math.ceil(-Math.log10(step)) + 1)))));
  }
  const length = step >= DAY ? 10 : step >= 60 ? 16 : step >= 1 ? 19 : 23;
  return new Date(Math.round(time * 1000)).toISOString().slice(0, length).replace("T", " ");
}

function tickStep(least) {
  const clock = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 10800, 21600, 43200, DAY];
  if (data.timestamps && least > 0.5 && least <= DAY) return clock.find((step) => step >= least);
  const unit = data.timestamps && least > DAY ? DAY : 1;
  const decade = unit * 10 ** Math.floor(Math.log10(least / unit));
  return [1, 2, 5, 10].map((digit) => digit * decade).find((step) => step >= least);
}

// For each lane and pixel, the mark seen there, or -1. Colour covers the grey background.
function marksByPixel() {
  const shown = new Int32Array(lanes * view.width).fill(-1);
  const scale = view.width / (view.to - view.from);
  const { first, marks: size } = view.document;
  for (let i = first; i < first + size && marks.time[i] < view.to; i++) {
    const x = (marks.time[i] - view.from) * scale;
    const end = Math.min(view.width, Math.round(x + Math.max(2, (marks.duration[i] || 1) * scale)));
    if (end <= 0 || (view.group !== null && marks.group[i] !== view.group)) continue;
    const lane = Math.floor((marks.row[i] * lanes) / rowCount) * view.width;
    for (let at = lane + Math.max(0, Math.round(x)); at < lane + end; at++) {
      if (marks.group[i] || shown[at] < 0) shown[at] = i;
    }
  }
  return shown;
}

function drawMarks() {
  const colours = data.groups.map(({ colour }) => [
    ...[1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16)), 255,
  ]);
  const image = new ImageData(view.width, lanes);
  view.shown = marksByPixel();
  view.shown.forEach((i, at) => i >= 0 && image.data.set(colours[marks.group[i]], 4 * at));
  const strip = Object.assign(document.createElement("canvas"), { width: view.width, height: lanes });
  strip.getContext("2d").putImageData(image, 0, 0);
  context.imageSmoothingEnabled = false;
  context.drawImage(strip, view.left, 0, view.width, height);
  context.fillStyle = "#fff";
  for (let lane = 1; lane < lanes && height >= 6 * lanes; lane++) {
    context.fillRect(view.left, Math.round((lane * height) / lanes) - 1, view.width, 1);
  }
}

function drawAxes(labels) {
  context.strokeStyle = "#c4c9d0";
  context.strokeRect(view.left - 0.5, 0.5, view.width + 1, height);
  Object.assign(context, { fillStyle: "#444c56", textAlign: "right", textBaseline: "middle" });
  for (const [row, text] of labels) {
    context.fillText(text, view.left - 6, Math.max(6, ((row + 0.5) * height) / rowCount));
  }
  const room = context.measureText(written(timeAt(view.to))).width + 50;
  const step = tickStep(Math.max(1, ((view.to - view.from) * room) / view.width) * data.width);
  const first = Math.ceil(timeAt(view.from) / step);
  context.textAlign = "center";
  for (let k = 0; k < 40 && (first + k) * step <= timeAt(view.to); k++) {
    const time = (first + k) * step, text = written(time, step);
    const x = xOf((time - view.document.start) / data.width);
    const half = context.measureText(text).width / 2;
    context.fillRect(Math.round(x), height, 1, 5);
    if (x > half && x + half < canvas.clientWidth) context.fillText(text, x, height + 15);
  }
}

function draw() {
  const ratio = window.devicePixelRatio;
  canvas.style.height = `${height + AXIS}px`;
  Object.assign(canvas, { width: canvas.clientWidth * ratio, height: (height + AXIS) * ratio });
  context.scale(ratio, ratio);
  context.font = FONT;
  const every = Math.ceil((LABEL_HEIGHT * rowCount) / height);
  const labels = [...data.rows.entries()]
    .filter(([row]) => row % every === 0)
    .map(([row, text]) => [row, text.length > 22 ? `${text.slice(0, 21)}…` : text]);
  view.left = 10 + Math.ceil(Math.max(0, ...labels.map(([, text]) => context.measureText(text).width)));
  view.width = Math.max(1, canvas.clientWidth - view.left - 2);
  drawMarks();
  drawAxes(labels);
  const [from, to] = [view.from, view.to].map((bin) => written(timeAt(bin)));
  byId("range").textContent = `${from} to ${to}${view.document.zone}`;
}

let pending = 0;
function show(from, span) {
  span = Math.min(span, view.document.span);
  view.from = Math.max(0, Math.min(from, view.document.span - span));
  view.to = view.from + span;
  cancelAnimationFrame(pending);
  pending = requestAnimationFrame(draw);
}
const move = (bins) => show(view.from + bins, view.to - view.from);
const showAll = () => show(0, Infinity);

function zoom(factor, centre = (view.from + view.to) / 2) {
  const span = view.to - view.from, next = Math.max(10, span / factor);
  show(centre - ((centre - view.from) * next) / span, next);
}

function describePointed({ offsetX, offsetY }) {
  const x = Math.floor(offsetX - view.left), lane = Math.floor((offsetY * lanes) / height);
  const i = x >= 0 && x < view.width ? view.shown[lane * view.width + x] : -1;
  if (!(i >= 0)) return hint;
  const end = marks.duration[i] ? ` to ${written(timeAt(marks.time[i] + marks.duration[i]))}` : "";
  const when = written(timeAt(marks.time[i])) + end;
  return `${data.rows[marks.row[i]]} at ${when}: ${data.groups[marks.group[i]].name}`;
}

const hint = byId("pointed").textContent;
let first = 0, grabbed = 0;
for (const entry of data.documents) {
  entry.first = first;
  first += entry.marks;
  byId("document").add(new Option(entry.name));
}
byId("document").parentElement.hidden = data.documents.length < 2;
byId("document").onchange = () => {
  view.document = data.documents[byId("document").selectedIndex];
  showAll();
};
data.groups.forEach(({ name, colour }, group) => {
  if (name === null) return;
  const button = byId("legend").appendChild(document.createElement("button"));
  button.textContent = name;
  button.style.setProperty("--colour", colour);
  button.onclick = () => {
    view.group = view.group === group ? null : group;
    for (const other of byId("legend").children) {
      other.setAttribute("aria-pressed", other === button && view.group !== null);
    }
    move(0);
  };
});
byId("zoom-in").onclick = () => zoom(2);
byId("zoom-out").onclick = () => zoom(1 / 2);
byId("show-all").onclick = showAll;
canvas.ondblclick = (event) => zoom(4, binAt(event.offsetX));
canvas.onwheel = (event) => {
  if (event.deltaY > 0 && view.to - view.from >= view.document.span) return; // Scroll the page.
  event.preventDefault();
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) move(binAt(event.deltaX) - binAt(0));
  else zoom(2 ** (-event.deltaY / (event.deltaMode ? 6 : 200)), binAt(event.offsetX));
};
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  grabbed = binAt(event.offsetX);
};
canvas.onpointermove = (event) => {
  if (canvas.hasPointerCapture(event.pointerId)) move(grabbed - binAt(event.offsetX));
  else byId("pointed").textContent = describePointed(event);
};
canvas.onkeydown = (event) => {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const factor = { "+": 2, "=": 2, "-": 1 / 2 }[event.key];
  if (direction) move((direction * (view.to - view.from)) / 4);
  if (factor) zoom(factor);
};
window.onresize = () => move(0);
byId("document").onchange();
