// The layers and signals over time. A pixel shows the extremes of the ticks that fall in it.

class Timeline {
  static LEFT = 196;
  static AXIS = 22;

  constructor(canvas) {
    this.canvas = canvas;
  }

  x(time) {
    return Timeline.LEFT + ((time - view.start) / (view.end - view.start)) * this.span;
  }

  timeAt(x) {
    return view.start + clamp((x - Timeline.LEFT) / this.span, 0, 1) * (view.end - view.start);
  }

  /** Groups of rows: a row for each label with an event, then the signals. */
  groups(everyLabel) {
    const groups = layers.map((layer) => {
      const rows = layer.labels
        .map(({ name, values }) => ({
          name, values, height: layer.name === "stress" ? 52 : 26,
          events: layer.events.filter((event) => event.label === name),
        }))
        .filter((row) => everyLabel || row.events.length || layer.labels.length === 1);
      if (!rows.length && layer.labels.length) {
        const values = times.map((_, i) => (layer.labels.some((label) => label.values[i] >= 0) ? 0 : NaN));
        rows.push({ name: "no events", values, height: 26, events: [] });
      }
      if (!rows.length) rows.push({ name: "unknown", note: layer.why, values: [], height: 26, events: [] });
      return { name: layer.name, colour: colourOf(layer.name), rows };
    });
    const signal = (name, unit, values, least, signed) => {
      const top = Math.ceil(values.reduce((most, value) => Math.max(most, Math.abs(value) || 0), least) / least) * least;
      return { name, unit, colour: INK, rows: [{ values, height: 84, range: [signed ? -top : 0, top] }] };
    };
    return [...groups, signal("speed", "m/s", speed, 5, false), signal("yaw rate", "rad/s, left up", yawRate, 0.1, true)];
  }

  draw(everyLabel) {
    const groups = this.groups(everyLabel);
    const width = this.canvas.clientWidth;
    this.span = Math.max(1, width - Timeline.LEFT);
    this.height = groups.flatMap((group) => group.rows).reduce((sum, row) => sum + row.height, 12 * groups.length);
    const pen = penFor(this.canvas, width, this.height + Timeline.AXIS);
    this.edges = Array.from({ length: this.span + 1 }, (_, x) => this.timeAt(Timeline.LEFT + x));
    this.drawAxis(pen);
    let top = 0;
    for (const group of groups) {
      pen.fillStyle = LINE;
      pen.fillRect(0, top, width, 1);
      top += 6;
      this.text(pen, group.name, 0, top + 15, group.colour, { weight: 600, room: 62 });
      if (group.unit) this.text(pen, group.unit, 0, top + 31, MUTED);
      for (const row of group.rows) {
        this.drawRow(pen, row, group.colour, top);
        top += row.height;
      }
      top += 6;
    }
    this.restore = snapshot(this.canvas);
  }

  text(pen, text, x, y, colour, { align = "left", weight = 400, room } = {}) {
    Object.assign(pen, { fillStyle: colour, textAlign: align, font: `${weight} 12px system-ui, sans-serif` });
    pen.fillText(text, x, y, room);
  }

  drawAxis(pen) {
    const least = ((view.end - view.start) * 80) / this.span;
    const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].find((s) => s >= least) ?? 3600 * Math.ceil(least / 3600);
    for (let time = Math.ceil(view.start / step) * step; time <= view.end; time += step) {
      const x = Math.round(this.x(time));
      pen.fillStyle = "#eef1f5";
      pen.fillRect(x, 0, 1, this.height + 4);
      if (x < Timeline.LEFT + this.span - 20) this.text(pen, clock(time, 0), x, this.height + 14, MUTED, { align: "center" });
    }
  }

  /** For each pixel, the least and greatest value in it, or null where none is known. */
  extremes(values) {
    return this.edges.slice(1).map((end, x) => {
      const start = this.edges[x], first = indexAt(start), last = indexAt(end);
      let low = Infinity, high = -Infinity;
      const take = (value) => {
        if (value < low) low = value;
        if (value > high) high = value;
      };
      [start, end].forEach((time) => take(valueAt(values, time)));
      for (let i = first + 1; i <= last; i++) take(values[i]);
      return low <= high ? [low, high] : null;
    });
  }

  drawRow(pen, row, colour, top) {
    const { LEFT } = Timeline, [bottomValue, topValue] = row.range ?? [0, 1];
    const floor = top + row.height - (row.range ? 2 : 8);
    const y = (value) => floor - ((value - bottomValue) / (topValue - bottomValue)) * (floor - top - 2);
    const area = new Path2D(), line = new Path2D(), unknown = new Path2D();
    pen.fillStyle = "#eef1f5";
    pen.fillRect(LEFT, Math.round(y(0)), this.span, 1);
    const columns = this.extremes(row.values);
    columns.forEach((column, x) => {
      if (!column) return unknown.rect(LEFT + x, top + 2, 1, row.height - 4);
      const [low, high] = column;
      area.rect(LEFT + x, y(Math.max(high, 0)), 1, y(Math.min(low, 0)) - y(Math.max(high, 0)));
      line.rect(LEFT + x, y(high) - 0.6, 1, y(low) - y(high) + 1.2);
    });
    pen.fillStyle = this.hatching(pen);
    pen.fill(unknown);
    pen.fillStyle = colour;
    pen.globalAlpha = row.range ? 0.08 : 0.25;
    pen.fill(area);
    pen.globalAlpha = 1;
    if (row.range) pen.fill(line);
    for (const event of row.events ?? []) {
      if (event.end < view.start || event.start > view.end) continue;
      const left = Math.max(LEFT, this.x(event.start));
      pen.fillRect(left, floor, Math.max(2, this.x(event.end) - left), 6);
    }
    const right = { align: "right", room: LEFT - 76 };
    if (row.name) this.text(pen, row.name, LEFT - 10, top + 15, row.events.length ? INK : MUTED, right);
    for (const value of row.range ?? []) {
      this.text(pen, String(+value.toFixed(1)), LEFT - 10, clamp(y(value), top + 8, floor - 5), MUTED, right);
    }
    if (row.note) {
      pen.fillStyle = "white";
      pen.fillRect(LEFT + 12, top, pen.measureText(row.note).width + 12, row.height);
      this.text(pen, row.note, LEFT + 18, top + 14, MUTED);
    }
  }

  hatching(pen) {
    const tile = new OffscreenCanvas(6, 6), tilePen = tile.getContext("2d");
    tilePen.fillStyle = "#cdd3dd";
    for (let i = 0; i < 6; i++) tilePen.fillRect(i, 5 - i, 1, 1);
    return pen.createPattern(tile, "repeat");
  }

  drawCursor() {
    const pen = this.restore(), x = this.x(view.cursor);
    if (view.dragFrom !== null) {
      pen.fillStyle = "#2563c922";
      pen.fillRect(x, 0, this.x(view.dragFrom) - x, this.height);
    }
    pen.fillStyle = INK;
    if (x >= Timeline.LEFT) pen.fillRect(Math.round(x), 0, 1, this.height);
  }
}
