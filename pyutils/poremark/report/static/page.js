"use strict";
// The page's behaviour: choosing a sample and a scale, drawing, following a click, downloading and printing.

const CHARTS = { dots, bars, curves, ridges, matrix };
const PRINTED_ROWS = 40;

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

class Report {
  constructor(data) {
    this.data = data;
    this.parsed = new Map();
    // What the reader did to each figure: its zoom, hidden series, search and filter.
    this.states = new Map();
    this.pending = [];
    this.chooser = document.getElementById("sample");
    this.labels = new Map(data.labels);
    this.styles = new Map(data.basecallers.map(([name, color], index) => [name, { color, symbol: SYMBOLS[index % SYMBOLS.length], number: String(index + 1) }]));
    const address = new URLSearchParams(location.search), asked = data.samples.indexOf(address.get("sample"));
    if (asked >= 0) this.chooser.value = asked;
    this.showScale(address.get("scale") === "phred" ? "phred" : "percent");
    this.listen();
    this.refresh();
  }

  get sample() {
    return this.data.samples[this.chooser.value];
  }

  box(figure) {
    return document.getElementById(`figure-${figure.id}`);
  }

  state(figure) {
    if (!this.states.has(figure)) this.states.set(figure, { hidden: new Set(), zoom: {} });
    return this.states.get(figure);
  }

  rows(table, overall = false) {
    if (!this.parsed.has(table)) {
      const rows = table in this.data.tables ? parseTable(this.data.tables[table]) : [];
      this.parsed.set(table, { rows, bySample: Map.groupBy(rows, (row) => row.sample) });
    }
    const { rows, bySample } = this.parsed.get(table);
    return overall ? rows : bySample.get(this.sample) ?? [];
  }

  // Rows of figures follow the sample's ranking, or the study's in figures of all samples.
  view(figure) {
    const order = [...(figure.overall ? [] : this.data.rankings[this.chooser.value]), ...this.styles.keys()];
    return {
      width: this.box(figure).lastElementChild.clientWidth, leastHeight: 0, hidden: this.state(figure).hidden,
      scale: this.scale, palette: this.data.palette, classes: new Map(this.data.classes),
      touch: matchMedia("(pointer: coarse)").matches, mostRows: this.printing ? PRINTED_ROWS : undefined,
      genomeLength: Number(this.rows("truth")[0]?.bases ?? 0),
      style: (name) => this.styles.get(name),
      label: (name) => this.labels.get(name) ?? name,
      ranked: (names) => names.toSorted((a, b) => order.indexOf(a) - order.indexOf(b)),
      rows: (table) => this.rows(table),
      lookUp: ({ table, column }, name) => where(this.rows(table), "basecaller", name)[0]?.[column],
    };
  }

  plotted(figure) {
    return this.rows(figure.table, figure.overall).filter((row) => figure.plotted.every((column) => row[column] !== ""));
  }

  // As the reader left it.
  chart(figure, changes = {}) {
    const [traces, layout] = CHARTS[figure.kind](figure, this.plotted(figure), { ...this.view(figure), ...changes });
    const { hidden, zoom } = this.state(figure);
    for (const [axis, range] of Object.entries(zoom)) layout[axis].range = [...range];
    return [traces.map((trace) => ({ showlegend: Boolean(trace.name), ...trace, visible: hidden.has(trace.legendgroup) ? "legendonly" : true })), layout];
  }

  // A chart grows to the height of the one beside it.
  draw(figure) {
    const box = this.box(figure), target = box.lastElementChild;
    box.classList.remove("stale");
    if (figure.kind === "listing") return target.replaceChildren(...listing(figure, this.plotted(figure), this.view(figure), this.state(figure)));
    const beside = this.data.figures.find((other) => other !== figure && other.kind !== "listing" && !this.box(other).hidden && this.box(other).offsetTop === box.offsetTop);
    const first = !target.data;
    const drawn = Plotly.react(target, ...this.chart(figure, { leastHeight: beside ? this.chart(beside)[1].height : 0 }), { displayModeBar: false, showTips: false, doubleClick: false });
    if (first) this.listenToChart(figure, target);
    return drawn;
  }

  listenToChart(figure, plot) {
    plot.on("plotly_restyle", () => {
      this.state(figure).hidden = new Set(where(plot.data, "visible", "legendonly").map((trace) => trace.legendgroup));
      setTimeout(() => this.draw(figure));
    });
    plot.on("plotly_relayout", (change) => {
      for (const axis of ["xaxis", "yaxis"]) if (`${axis}.range[0]` in change || `${axis}.range[1]` in change) this.state(figure).zoom[axis] = [...plot.layout[axis].range];
    });
    plot.on("plotly_doubleclick", () => ((this.state(figure).zoom = {}), this.draw(figure)));
    if (figure.link) plot.on("plotly_click", ({ points: [point] }) => point.customdata && this.follow(figure.link, point.customdata));
  }

  // Goes to a listing, and shows the rows behind a mark, or all of them.
  follow(link, clicked) {
    const target = this.data.figures.find((figure) => figure.id === link.listing);
    if (!target || this.box(target).hidden) return;
    Object.assign(this.state(target), { search: "", filter: clicked && behind(link, clicked, this.view(target)) });
    this.draw(target);
    this.box(target).scrollIntoView();
  }

  // Shows what belongs to the chosen sample, and queues its figures: those nearest the screen first.
  refresh(changed = () => true) {
    const chosen = this.chooser.value, figures = this.data.figures;
    all("[data-sample]").forEach((panel) => (panel.hidden = panel.dataset.sample !== chosen));
    all("[data-choose]").forEach((row) => row.setAttribute("aria-current", row.dataset.choose === chosen));
    all(".of-sample").forEach((label) => (label.textContent = this.sample));
    for (const figure of figures) this.box(figure).hidden = !(figure.samples?.includes(this.sample) ?? true);
    all("[data-listing]").forEach((button) => (button.hidden = document.getElementById(`figure-${button.dataset.listing}`)?.hidden ?? true));
    all(".figure-section").forEach((section) => this.arrange(section));
    const barBottom = document.querySelector(".bar").offsetHeight;
    const distance = (figure, { top, bottom } = this.box(figure).getBoundingClientRect()) => Math.max(0, top - innerHeight, barBottom - bottom);
    const resized = (figure, plot = this.box(figure).lastElementChild) => plot.layout && plot.layout.width !== plot.clientWidth;
    this.pending = figures.filter((figure) => !this.box(figure).hidden && (changed(figure) || resized(figure) || this.pending.includes(figure)));
    this.pending.sort((a, b) => distance(a) - distance(b));
    if (document.body.dataset.state !== "drawing") this.drawPending();
  }

  // A figure that would have half a row to itself takes all of it.
  arrange(section) {
    const shown = all("figure:not([hidden])", section);
    section.hidden = document.querySelector(`nav a[href="#${section.id}"]`).hidden = !shown.length;
    let left = true;
    shown.forEach((box, index) => {
      const wide = box.classList.contains("wide"), next = shown[index + 1];
      const alone = left && !wide && (!next || next.classList.contains("wide"));
      box.classList.toggle("alone", alone);
      left = wide || alone || !left;
    });
  }

  async drawPending() {
    document.body.dataset.state = "drawing";
    while (this.pending.length) {
      // One figure's failure is reported to the console, and does not stop the rest.
      await Promise.resolve(this.pending.shift()).then((figure) => this.draw(figure)).catch(reportError);
      await new Promise((resume) => setTimeout(resume));
    }
    document.body.dataset.state = "drawn";
  }

  // Redraws the figures that a new sample or scale changes. The address keeps both, for a reload or a link.
  choose(changed) {
    for (const figure of this.data.figures.filter(changed)) {
      this.states.delete(figure);
      this.box(figure).classList.add("stale");
    }
    this.refresh(changed);
    history.replaceState(null, "", `?${new URLSearchParams({ sample: this.sample ?? "", scale: this.scale })}${location.hash}`);
  }

  showScale(scale) {
    this.scale = document.body.dataset.shows = scale;
    all("[data-scale]").forEach((button) => button.setAttribute("aria-pressed", button.dataset.scale === scale));
    for (const cell of all("[data-identities]")) {
      const [value, note] = [cell.querySelector("span"), cell.querySelector("small")];
      cell.inPercent ??= [value.textContent, note.textContent];
      const [score, ...bounds] = cell.dataset.identities.split(" ").map((identity) => FORMATS.phred.text(Number(identity)));
      [value.textContent, note.textContent] = scale === "percent" ? cell.inPercent : [score, bounds.join("–").replaceAll("Q", "")];
    }
  }

  async download(figure, format) {
    if (format === "tsv") return save(`${figure.table}.tsv`, this.data.tables[figure.table], "text/tab-separated-values");
    const title = `${figure.title}: ${figure.overall && this.data.samples.length > 1 ? "all samples" : this.sample ?? "training"}`;
    const chart = this.chart(figure, { width: EXPORT_WIDTH, label: String });
    return save(`${figure.id}.svg`, await standaloneSvg(title, figure.guide, chart), "image/svg+xml");
  }

  // The browser does not wait for promises here, so every figure is drawn at once.
  setPrinting(printing) {
    this.printing = document.body.classList.toggle("printing", printing);
    all("details").forEach((details) => (details.open = printing));
    if (printing) this.data.figures.filter((figure) => !this.box(figure).hidden).forEach((figure) => this.draw(figure));
    else this.refresh();
  }

  listen() {
    const ofSample = (figure) => !figure.overall;
    const ofScale = (figure) => [figure.x, figure.y, figure.value, figure.columns].flat().some((axis) => ["identity", "scaled"].includes(axis?.format));
    this.chooser.addEventListener("change", () => this.choose(ofSample));
    all("[data-choose]").forEach((row) => row.addEventListener("click", () => ((this.chooser.value = row.dataset.choose), this.choose(ofSample))));
    all("[data-scale]").forEach((button) => button.addEventListener("click", () => (this.showScale(button.dataset.scale), this.choose(ofScale))));
    all("table.sortable").forEach(makeSortable);
    for (const figure of this.data.figures) {
      all("[data-download]", this.box(figure)).forEach((button) => button.addEventListener("click", () => this.download(figure, button.dataset.download)));
      this.box(figure).querySelector("[data-listing]")?.addEventListener("click", () => this.follow(figure.link));
    }
    addEventListener("resize", () => this.refresh(() => false));
    addEventListener("beforeprint", () => this.setPrinting(true));
    addEventListener("afterprint", () => this.setPrinting(false));
  }
}

unpack(document.getElementById("data").textContent).then((data) => new Report(data));
