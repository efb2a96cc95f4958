// Renders the run in #data. Only the visible rows are drawn, so drawing time does not depend on its length.
// Row 0 is the initial state, and row n is line n - 1. Text from the model is inserted only into text nodes.
"use strict";

const ROW_HEIGHT = 24, SOURCE_ROW_HEIGHT = 18, GUTTER_WIDTH = 72, CHARACTER_WIDTH = 7.6, OUTPUT_LINES = 6;
const getElement = (id) => document.getElementById(id);
const page = JSON.parse(getElement("data").textContent);
const { trace } = page, { lines } = trace;
const sources = new Map(Object.entries(page.sources)), locals = new Map(Object.entries(page.locals));
const cycleRow = trace.cycle_start === null ? null : trace.cycle_start + 1;
const chart = getElement("chart");
let position = 0, laneWidth = 0, shownFile = null;

function createElement(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function createShape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

// Appends `text` to `parent`, with its backquoted parts as code elements. Returns `parent`.
function appendSentence(parent, text) {
  parent.append(...text.split("`").map((part, index) => createElement(index % 2 ? "code" : "span", part)));
  return parent;
}

// Each process name has a lane, with one lifeline for each process instance of that name.
const lanes = new Map(), lifelines = [], arrows = [];
{
  const activeLifelines = new Map();
  const startLifeline = (name, from) => {
    if (!lanes.has(name)) lanes.set(name, lanes.size);
    activeLifelines.set(name, { name, from, to: lines.length + 0.5 });
    lifelines.push(activeLifelines.get(name));
  };
  page.processes.forEach((name) => startLifeline(name, 0));
  lines.forEach((line, index) => {
    const row = index + 1, sender = line.message?.from;
    if (!activeLifelines.has(line.process)) startLifeline(line.process, 0);
    if (line.ends) activeLifelines.get(line.process).to = row;
    for (const name of line.starts ?? []) {
      startLifeline(name, row + 0.5);
      arrows.push({ kind: "start", from: [line.process, row], to: [name, row + 0.5] });
    }
    if (sender !== undefined) {
      arrows.push({ kind: "message", from: [lines[sender].process, sender + 1], to: [line.process, row] });
    }
  });
}

function updateLayout() {
  laneWidth = Math.max(150, Math.floor((chart.clientWidth - GUTTER_WIDTH) / Math.max(lanes.size, 1)));
  const headers = ["", ...lanes.keys()].map((name) => createElement("div", name));
  headers.forEach((head, index) => (head.style.width = `${index ? laneWidth : GUTTER_WIDTH}px`));
  getElement("lanes").replaceChildren(...headers);
  getElement("canvas").style.height = `${(lines.length + 2) * ROW_HEIGHT}px`;
  drawChart();
}

function drawChart() {
  const first = Math.max(0, Math.floor(chart.scrollTop / ROW_HEIGHT) - 10);
  const last = Math.min(lines.length + 1, first + Math.ceil(chart.clientHeight / ROW_HEIGHT) + 20);
  const width = Math.max(GUTTER_WIDTH + lanes.size * laneWidth, chart.clientWidth);
  const x = (name) => GUTTER_WIDTH + lanes.get(name) * laneWidth + 6, y = (row) => (row - first + 0.5) * ROW_HEIGHT;
  const createBand = (kind, from, to, bandWidth) =>
    createShape("rect", { class: kind, y: y(from - 0.5), height: (to - from + 1) * ROW_HEIGHT, width: bandWidth });
  const createVerticalLine = (kind, name, from, to) =>
    createShape("line", { class: kind, x1: x(name), x2: x(name), y1: y(Math.max(from, first - 1)), y2: y(Math.min(to, last + 1)) });
  const parts = [];
  if (cycleRow !== null && cycleRow <= last) {
    const from = Math.max(cycleRow, first), isStuttering = cycleRow > lines.length;
    const note = isStuttering ? "↻ the last state repeats forever" : `↻ back to step ${lines[cycleRow - 1].step}, forever`;
    parts.push(createBand("cycle wash", from, last, width), createBand("cycle", from, last, 4));
    parts.push(createShape("rect", { class: "cycle", y: y(cycleRow - 0.5), height: 1.5, width }));
    parts.push(createShape("text", { class: "cycle", x: 9, y: y(cycleRow) }, isStuttering ? "" : "↻"));
    parts.push(createShape("text", { class: "cycle", x: GUTTER_WIDTH, y: y(lines.length + 1) }, note));
  }
  parts.push(createBand("now", position, position, width));
  for (const life of lifelines.filter((life) => life.from <= last && life.to >= first)) {
    parts.push(createVerticalLine("life", life.name, life.from, life.to));
  }
  for (const { kind, from, to } of arrows.filter(({ from, to }) => from[1] <= last && to[1] >= first)) {
    parts.push(createArrow(kind, x(from[0]), y(from[1]), x(to[0]), y(to[1])));
  }
  parts.push(createShape("text", { class: "number", x: GUTTER_WIDTH - 14, y: y(0) }, "start"));
  for (let row = Math.max(first, 1); row <= Math.min(last, lines.length); row++) {
    const line = lines[row - 1], before = lines[row - 2];
    if (before?.step !== line.step) {
      parts.push(createShape("text", { class: "number", x: GUTTER_WIDTH - 14, y: y(row) }, line.step));
    } else if (before.process === line.process) {
      parts.push(createVerticalLine("atomic", line.process, row - 1, row));
    }
    parts.push(createStatement(line, row, x(line.process), y(row), width));
  }
  const drawing = getElement("drawing");
  drawing.style.top = `${first * ROW_HEIGHT}px`;
  drawing.setAttribute("width", width);
  drawing.setAttribute("height", (last - first + 1) * ROW_HEIGHT);
  drawing.replaceChildren(...parts);
}

// Returns a curved arrow. A rightward arrow passes below its statement, and one within a lane curves left.
function createArrow(kind, x1, y1, x2, y2) {
  const [bendX, bendY] = x1 < x2 ? [x1, y2] : [x1 === x2 ? x1 - 24 : (x1 + x2) / 2, (y1 + y2) / 2];
  const angle = (Math.atan2(y2 - bendY, x2 - bendX) * 180) / Math.PI;
  const head = { d: "M-4 0l-8 -3.5v7z", stroke: "none", transform: `translate(${x2} ${y2}) rotate(${angle})` };
  const shaft = { d: `M${x1} ${y1}Q${bendX} ${bendY} ${x2} ${y2}`, fill: "none" };
  return createShape("g", { class: kind }, createShape("path", shaft), createShape("path", head));
}

// Returns the marker and label of `line`. A row has one statement, so the label may overlap the lanes to its right.
function createStatement(line, row, x, y, width) {
  const truncateText = (text, maxLength) => (text.length > maxLength ? `${text.slice(0, Math.max(maxLength - 1, 0))}…` : text);
  const maxLength = Math.floor((width - x - 14) / CHARACTER_WIDTH);
  const fields = line.message ? truncateText(` [${line.message.fields}]`, maxLength >> 1) : "";
  const failed = line.assertion_failed ? "failed" : "";
  const label = { class: `statement ${row === position ? "current" : ""}`, x: x + 10, y };
  return createShape("g", { class: `${failed} ${row > position ? "later" : ""}` },
    createShape("title", {}, `${line.file}:${line.line}: ${line.statement}`),
    createShape("circle", { cx: x, cy: y, r: 3.5 }),
    createShape("text", label, truncateText(line.statement, maxLength - fields.length), createShape("tspan", { class: "fields" }, fields)));
}

function showSource(line) {
  const file = line?.file ?? shownFile ?? lines[0]?.file ?? [...sources.keys()][0];
  if (file !== shownFile && file !== undefined) {
    const rows = sources.get(file).split("\n").map((row) => row.replaceAll("\r", ""));
    getElement("file").textContent = shownFile = file;
    getElement("text").textContent = rows.join("\n");
    getElement("numbers").textContent = rows.map((_, index) => index + 1).join("\n");
  }
  getElement("lit").hidden = !line;
  if (line) {
    getElement("lit").style.top = `${(line.line - 1) * SOURCE_ROW_HEIGHT}px`;
    scrollToOffset(getElement("source"), (line.line - 1) * SOURCE_ROW_HEIGHT, 2 * SOURCE_ROW_HEIGHT);
  }
}

// Scrolls `pane` by the minimum distance that makes the offset `top` visible with `margin`.
function scrollToOffset(pane, top, margin) {
  pane.scrollTop = Math.max(Math.min(pane.scrollTop, top - margin), top + 2 * margin - pane.clientHeight);
}

// The result of the last `computeState` call, from which a later row is computed incrementally.
let cachedState = null;
function computeState(row) {
  const createFrame = (bindings) => new Map(bindings.map(({ name, value }) => [name, value]));
  const startProcess = (name) => cachedState.frames.set(name, createFrame(locals.get(name.replace(/\[\d+\]$/, "")) ?? []));
  const applyBinding = ({ process = "global", name, value, transient }) => transient || cachedState.frames.get(process)?.set(name, value);
  if (cachedState === null || cachedState.row > row) {
    cachedState = { row: 0, frames: new Map([["global", createFrame(page.globals)]]), truths: trace.truths, output: [] };
    page.processes.forEach(startProcess);
    trace.initial.forEach(applyBinding);
  }
  for (; cachedState.row < row; cachedState.row++) {
    const line = lines[cachedState.row];
    line.starts?.forEach(startProcess);
    line.changes.forEach(applyBinding);
    if (line.ends) cachedState.frames.delete(line.process);
    if (line.output) cachedState.output.push(line.output);
    cachedState.truths = line.truths ?? cachedState.truths;
  }
  return cachedState;
}

function showValues(line) {
  const { frames, truths, output } = computeState(position), groups = document.createDocumentFragment();
  const appendGroup = (title, items) => {
    const box = createElement("div");
    items.forEach((item) => box.append(item));
    if (items.length) groups.append(createElement("h3", title), box);
  };
  appendGroup("propositions", trace.propositions.map((text, index) =>
    createElement("code", `${text}: ${truths[index] ?? "undefined"}`, String(truths[index]))));
  for (const [owner, frame] of frames) {
    const changes = (line?.changes ?? []).filter(({ process = "global" }) => process === owner);
    const changed = new Map(changes.map(({ name, value }) => [name, value]));
    appendGroup(owner, [...new Map([...frame, ...changed])].map(([name, value]) =>
      createElement("code", `${name} = ${value}`, changed.has(name) ? "changed" : "")));
  }
  const printed = output.slice(-200).join("").trimEnd().split("\n").slice(-OUTPUT_LINES).join("\n");
  appendGroup("output", printed ? [createElement("code", printed, line?.output ? "changed" : "")] : []);
  getElement("values").replaceChildren(groups);
}

function selectRow(row) {
  position = Math.max(0, Math.min(lines.length, row));
  const line = lines[position - 1];
  const step = line && `step ${Math.min(line.step, trace.length)} of ${trace.length}`;
  getElement("position").textContent = step ?? `start, ${trace.length} steps`;
  getElement("slider").value = position;
  scrollToOffset(chart, position * ROW_HEIGHT, 2 * ROW_HEIGHT);
  const left = line ? lanes.get(line.process) * laneWidth : 0;
  chart.scrollLeft = Math.max(Math.min(chart.scrollLeft, left), left + GUTTER_WIDTH + laneWidth - chart.clientWidth);
  showSource(line);
  showValues(line);
  drawChart();
}

const moves = {
  first: () => 0,
  back: () => position - 1,
  next: () => (position === lines.length ? cycleRow : null) ?? position + 1,
  last: () => lines.length,
  cycle: () => cycleRow ?? position,
};
const keys = {
  Home: moves.first, End: moves.last, c: moves.cycle,
  ArrowLeft: moves.back, ArrowUp: moves.back, k: moves.back,
  ArrowRight: moves.next, ArrowDown: moves.next, j: moves.next,
  PageUp: () => position - 20, PageDown: () => position + 20,
};
Object.entries(moves).forEach(([id, move]) => (getElement(id).onclick = () => selectRow(move())));
document.onkeydown = (keyEvent) => {
  if (Object.hasOwn(keys, keyEvent.key) && !(keyEvent.ctrlKey || keyEvent.metaKey || keyEvent.altKey)) {
    keyEvent.preventDefault();
    selectRow(keys[keyEvent.key]());
  }
};
getElement("slider").oninput = (change) => selectRow(Number(change.target.value));
getElement("canvas").onclick = (click) => selectRow(Math.floor((click.clientY - getElement("canvas").getBoundingClientRect().top) / ROW_HEIGHT));
chart.onscroll = drawChart;
window.onresize = updateLayout;

const { formula, property } = page;
document.title = `${page.model}: ${property}`;
getElement("model").textContent = page.model;
getElement("property").textContent = formula && property.startsWith("ltl:") ? `${property}  ${formula}` : formula ?? property;
Object.assign(getElement("verdict"), page.violated ? { textContent: "violated", className: "violated" } : { textContent: "a run" });
appendSentence(getElement("cause"), trace.cause[0].toUpperCase() + trace.cause.slice(1));
trace.details.forEach((detail) => getElement("details").append(appendSentence(createElement("li"), detail)));
getElement("cycle").hidden = cycleRow === null;
getElement("slider").max = lines.length;
updateLayout();
selectRow(0);
