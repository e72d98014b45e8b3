"use strict";
// The page's behaviour: choosing a sample and a scale, drawing, sorting, downloading and printing.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const element = (tag, properties = {}, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function save(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Numbers sort from the highest on the first click, and names from A. Empty cells stay last.
function makeSortable(table) {
  const headings = all("thead th", table);
  headings.forEach((heading, index) => heading.addEventListener("click", () => {
    const numeric = heading.classList.contains("number"), before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const key = (row) => (numeric ? row.cells[index].dataset.order : row.cells[index].textContent);
    const compare = (a, b) => (numeric ? a - b : a.localeCompare(b, "en", { numeric: true })) * (descending ? -1 : 1);
    table.tBodies[0].append(...all("tbody tr", table).sort((a, b) => !key(a) - !key(b) || compare(key(a), key(b))));
  }));
}

function listing(figure, rows, view) {
  const columns = figure.columns.map((column) => measure(column, view.scale));
  const className = (column) => (column.numeric ? "number" : column.format ?? "").replace("flag", "");
  const cell = (row, column) => {
    const text = column.column === "error_class" ? view.classes.get(row.error_class) : column.text(row[column.column]);
    const made = element("td", { className: className(column) }, text);
    made.dataset.order = row[column.column];
    if (column.column === "basecaller") made.prepend(element("i", { className: "swatch", style: `background: ${view.style(row.basecaller).color}` }));
    return made;
  };
  const headings = columns.map((column) => element("th", { className: column.numeric ? "number" : "" }, element("button", {}, column.title)));
  const body = rows.map((row) => element("tr", {}, ...columns.map((column) => cell(row, column))));
  const table = element("table", { className: "sortable" }, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...body));
  makeSortable(table);
  return table;
}

class Report {
  constructor(data) {
    this.data = data;
    this.scale = "percent";
    this.parsed = new Map();
    this.pending = [];
    this.chooser = document.getElementById("sample");
    this.styles = new Map(data.basecallers.map(([name, color], index) => {
      const round = Math.floor(index / data.palette.length);
      return [name, { color, symbol: SYMBOLS[round % SYMBOLS.length], dash: ["solid", "dot", "dashdot"][round % 3] }];
    }));
    this.listen();
    this.refresh();
  }

  get sample() {
    return this.data.samples[this.chooser.value];
  }

  box(figure) {
    return document.getElementById(`figure-${figure.id}`);
  }

  rows(table, overall = false) {
    if (!this.parsed.has(table)) this.parsed.set(table, table in this.data.tables ? parseTable(this.data.tables[table]) : []);
    return overall ? this.parsed.get(table) : where(this.parsed.get(table), "sample", this.sample);
  }

  // Rows of figures follow the sample's ranking; figures of all samples keep one fixed order.
  view(figure) {
    const order = [...(figure.overall ? [] : this.data.rankings[this.chooser.value]), ...this.styles.keys()];
    return {
      width: this.box(figure).lastElementChild.clientWidth,
      scale: this.scale, palette: this.data.palette, classes: new Map(this.data.classes),
      touch: matchMedia("(pointer: coarse)").matches,
      genomeLength: Number(this.rows("truth")[0]?.bases ?? 0),
      style: (name) => this.styles.get(name),
      ranked: (names) => names.toSorted((a, b) => order.indexOf(a) - order.indexOf(b)),
      rows: (table) => this.rows(table),
      lookUp: ({ table, column }, name) => where(this.rows(table), "basecaller", name)[0]?.[column],
    };
  }

  plotted(figure) {
    return this.rows(figure.table, figure.overall).filter((row) => figure.plotted.every((column) => row[column] !== ""));
  }

  chart(figure, leastHeight = 0) {
    return CHARTS[figure.kind](figure, this.plotted(figure), { ...this.view(figure), leastHeight });
  }

  // A chart grows to the height of the one beside it.
  draw(figure) {
    const box = this.box(figure), target = box.lastElementChild;
    if (figure.kind === "listing") return target.replaceChildren(listing(figure, this.plotted(figure), this.view(figure)));
    const beside = this.data.figures.find((other) => other !== figure && other.kind !== "listing" && !this.box(other).hidden && this.box(other).offsetTop === box.offsetTop);
    return Plotly.react(target, ...this.chart(figure, beside && this.chart(beside)[1].height), { displayModeBar: false, showTips: false });
  }

  // Shows what belongs to the chosen sample, and queues its figures: those nearest the screen first.
  refresh(changed = () => true) {
    const chosen = this.chooser.value;
    all("[data-sample]").forEach((panel) => (panel.hidden = panel.dataset.sample !== chosen));
    all("[data-choose]").forEach((row) => row.setAttribute("aria-current", row.dataset.choose === chosen));
    all(".of-sample").forEach((label) => (label.textContent = this.sample));
    for (const figure of this.data.figures) this.box(figure).hidden = !(figure.samples?.includes(this.sample) ?? true);
    all(".figure-section").forEach((section) => this.arrange(section));
    const distance = (figure) => Math.abs(this.box(figure).getBoundingClientRect().top - innerHeight / 3);
    const stale = this.data.figures.filter((figure) => !this.box(figure).hidden && (changed(figure) || this.pending.includes(figure)));
    this.pending = stale.sort((a, b) => distance(a) - distance(b));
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

  setScale(scale) {
    this.scale = scale;
    all("[data-scale]").forEach((button) => button.setAttribute("aria-pressed", button.dataset.scale === scale));
    for (const cell of all("[data-identities]")) {
      const [value, note] = [cell.querySelector("span"), cell.querySelector("small")];
      cell.inPercent ??= [value.textContent, note.textContent];
      const [score, ...bounds] = cell.dataset.identities.split(" ").map((identity) => FORMATS.phred.text(Number(identity)));
      [value.textContent, note.textContent] = scale === "percent" ? cell.inPercent : [score, bounds.join("–").replaceAll("Q", "")];
    }
    this.refresh((figure) => [figure.x, figure.y, figure.value, ...[figure.columns].flat()].some((axis) => ["identity", "scaled"].includes(axis?.format)));
  }

  async download(figure, format) {
    if (format === "tsv") return save(`${figure.table}.tsv`, this.data.tables[figure.table], "text/tab-separated-values");
    const plot = this.box(figure).lastElementChild;
    await this.draw(figure);
    const svg = await Plotly.toImage(plot, { format: "svg", imageDataOnly: true, width: null, height: null });
    return save(`${figure.id}.svg`, svg, "image/svg+xml");
  }

  // The browser does not wait for promises here, so every figure is drawn at once.
  setPrinting(printing) {
    document.body.classList.toggle("printing", printing);
    all("details").forEach((details) => (details.open = printing));
    if (printing) this.data.figures.filter((figure) => !this.box(figure).hidden).forEach((figure) => this.draw(figure));
    else this.refresh();
  }

  listen() {
    this.chooser.addEventListener("change", () => this.refresh());
    all("[data-choose]").forEach((row) => row.addEventListener("click", () => {
      this.chooser.value = row.dataset.choose;
      this.refresh();
    }));
    all("[data-scale]").forEach((button) => button.addEventListener("click", () => this.setScale(button.dataset.scale)));
    all("table.sortable").forEach(makeSortable);
    for (const figure of this.data.figures) {
      all("[data-download]", this.box(figure)).forEach((button) => button.addEventListener("click", () => this.download(figure, button.dataset.download)));
    }
    let width = innerWidth;
    addEventListener("resize", () => width !== innerWidth && ((width = innerWidth), this.refresh()));
    addEventListener("beforeprint", () => this.setPrinting(true));
    addEventListener("afterprint", () => this.setPrinting(false));
  }
}

unpack(document.getElementById("data").textContent).then((data) => new Report(data));
