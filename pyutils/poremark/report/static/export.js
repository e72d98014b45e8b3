"use strict";
// Downloads.

const EXPORT_WIDTH = 900, EXPORT_MARGIN = 16;

function save(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// A chart under its title and guide, so that it can be understood away from the page.
async function standaloneSvg(title, guide, [data, layout]) {
  const drawn = await Plotly.toImage({ data, layout }, { format: "svg", imageDataOnly: true, width: layout.width, height: layout.height });
  const chart = new DOMParser().parseFromString(drawn, "image/svg+xml").documentElement;
  const node = (tag, attributes, ...children) => {
    const made = document.createElementNS(chart.namespaceURI, tag);
    Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
    made.append(...children);
    return made;
  };
  let y = EXPORT_MARGIN;
  // Another program may choose a wider font, so the lines stop short of the edge.
  const paragraph = (text, size, style) => lines(text, 0.85 * layout.width, size).map((line) => node("text", { x: EXPORT_MARGIN, y: (y += 1.4 * size), "font-size": size, ...style }, line));
  const caption = [...paragraph(title, 17, { fill: INK, "font-weight": 700 }), ...paragraph(guide, 12, { fill: MUTED })];
  chart.setAttribute("x", EXPORT_MARGIN);
  chart.setAttribute("y", y + EXPORT_MARGIN);
  const width = layout.width + 2 * EXPORT_MARGIN, height = Math.ceil(y + layout.height + 2 * EXPORT_MARGIN);
  const page = node("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT }, node("title", {}, title), node("rect", { width, height, fill: "#fff" }), ...caption, chart);
  return new XMLSerializer().serializeToString(page);
}
