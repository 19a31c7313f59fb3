// Ties the timeline, the route, the readout and the table to one cursor.

const element = (id) => document.getElementById(id);
const timeline = new Timeline(element("timeline"));
const route = data.route && new Route(element("route"));
const tableRows = [...document.querySelectorAll("#events tbody tr")];

function describe(layer, index) {
  const known = layer.labels.filter((label) => label.values[index] >= 0);
  const time = view.cursor + 0.01;
  const running = layer.events.filter((event) => event.start <= time && time < event.end);
  const active = known.filter((label) => running.some((event) => event.label === label.name));
  const named = active.map((label) => `${label.name} ${label.values[index].toFixed(2)}`);
  return named.join(", ") || (known.length ? "background" : "unknown");
}

function moveCursor(time) {
  view.cursor = clamp(time, 0, data.duration_s);
  timeline.drawCursor();
  route?.drawCursor();
  const index = tickAt(view.cursor);
  const signal = (values, digits, unit) => (isFinite(values[index]) ? `${values[index].toFixed(digits)} ${unit}` : "unknown");
  const lines = [
    ["time", clock(view.cursor)],
    ["speed", signal(speed, 1, "m/s")],
    ["yaw rate", signal(yawRate, 3, "rad/s")],
    ...layers.map((layer) => [layer.name, describe(layer, index), colourOf(layer.name)]),
  ];
  element("readout").replaceChildren(...lines.flatMap(([name, value, colour]) => {
    const term = document.createElement("dt"), text = document.createElement("dd");
    [term.textContent, text.textContent] = [name, value];
    if (value === "unknown" || value === "background") text.className = "muted";
    else if (colour) text.style.cssText = `color: ${colour}; font-weight: 600`;
    return [term, text];
  }));
}

function show(start, end) {
  [view.start, view.end] = [Math.max(0, start), Math.min(data.duration_s, end)];
  element("zoom-out").disabled = view.start === 0 && view.end === data.duration_s;
  timeline.draw(element("every-label").checked);
  route?.draw();
  moveCursor(view.cursor);
}

function choose(row, event) {
  tableRows.forEach((other) => other.classList.toggle("chosen", other === row));
  const margin = Math.max(10, (event.end - event.start) / 2);
  view.cursor = (event.start + event.end) / 2;
  show(event.start - margin, event.end + margin);
  element("explorer").scrollIntoView({ block: "nearest" });
}

timeline.canvas.onpointerdown = (pointer) => {
  timeline.canvas.setPointerCapture(pointer.pointerId);
  view.dragFrom = timeline.timeAt(pointer.offsetX);
};
timeline.canvas.onpointermove = (pointer) => moveCursor(timeline.timeAt(pointer.offsetX));
timeline.canvas.onpointercancel = () => (view.dragFrom = null);
timeline.canvas.onpointerup = (pointer) => {
  const to = timeline.timeAt(pointer.offsetX), from = view.dragFrom ?? to;
  view.dragFrom = null;
  if (Math.abs(timeline.x(to) - timeline.x(from)) > 5 && Math.abs(to - from) >= 1) {
    show(Math.min(from, to), Math.max(from, to));
  }
  moveCursor(to);
};
timeline.canvas.onkeydown = ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step) moveCursor(times[clamp(indexAt(view.cursor) + step, 0, times.length - 1)]);
};
timeline.canvas.ondblclick = element("zoom-out").onclick = () => show(0, data.duration_s);
element("every-label").onchange = window.onresize = () => show(view.start, view.end);
if (route) route.canvas.onpointermove = ({ offsetX, offsetY }) => moveCursor(route.timeAt(offsetX, offsetY));

tableRows.forEach((row, i) => {
  row.style.setProperty("--colour", colourOf(events[i].layer));
  row.onkeydown = ({ key }) => key === "Enter" && choose(row, events[i]);
  row.onclick = ({ target }) => {
    if (target.tagName !== "IMG") return choose(row, events[i]);
    element("viewer").querySelector("button").replaceChildren(target.cloneNode());
    element("viewer").showModal();
  };
});
element("filter")?.addEventListener("change", ({ target: { value } }) => {
  tableRows.forEach((row, i) => (row.hidden = value !== "" && value !== `${events[i].layer}.${events[i].label}`));
});

const opening = events.find((event) => event.layer === "cause") ?? events[0] ?? view;
view.cursor = (opening.start + opening.end) / 2;
show(0, data.duration_s);
