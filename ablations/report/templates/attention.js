"use strict";

// By unit (words or tokens), then by run: its layers, site by site.
const LAYERS = JSON.parse(document.getElementById("layers").textContent);
const STEPS = 2 ** 16 - 1;
const SMALLEST_CELL = 14, LARGEST_CELL = 34, ROOM_FOR_LABELS = 105, SHARP_UP_TO = 28;
const darkTheme = matchMedia("(prefers-color-scheme: dark)");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// One head's weights, as [query][key].
function weightsOf(layer, head) {
  layer.bytes ??= atob(layer.weights);
  return layer.queries.map((_, query) => layer.keys.map((_, key) => {
    const at = 2 * ((head * layer.queries.length + query) * layer.keys.length + key);
    return (layer.bytes.charCodeAt(at) + 256 * layer.bytes.charCodeAt(at + 1)) / STEPS;
  }));
}

function shaded(made, share) {
  made.style.setProperty("--share", Math.min(1, share).toFixed(3));
  made.classList.toggle("strong", share > 0.6);
  return made;
}

function offer(select, values, wanted = select.value) {
  select.replaceChildren(...values.map(value => new Option(value)));
  select.value = values.map(String).includes(String(wanted)) ? wanted : values.at(+wanted ? -1 : 0);
}

function markOnly(elements, chosen) {
  [...elements].forEach(each => each.classList.toggle("chosen", each === chosen));
}

function thumbnail(layer, head) {
  const canvas = element("canvas", { width: layer.keys.length, height: layer.queries.length });
  // Sharp pixels would drop the lines of a long sentence that do not fit.
  if (Math.max(canvas.width, canvas.height) <= SHARP_UP_TO) canvas.style.imageRendering = "pixelated";
  const pen = canvas.getContext("2d");
  pen.fillStyle = getComputedStyle(document.body).getPropertyValue("--weight");
  pen.fillRect(0, 0, canvas.width, canvas.height);
  const image = pen.getImageData(0, 0, canvas.width, canvas.height);
  weightsOf(layer, head).flat().forEach((weight, pixel) => {
    image.data[4 * pixel + 3] = 255 * weight / layer.tops[head];
  });
  pen.putImageData(image, 0, 0);
  return canvas;
}

const titleOf = (layer, head) => `${layer.site}, layer ${layer.number}, head ${head + 1}`;
const isolated = word => element("bdi", {}, word);

class Run {
  constructor(section, index) {
    this.index = index;
    this.find = selector => section.querySelector(selector);
    this.all = selector => section.querySelectorAll(selector);
    for (const select of this.all("select")) this[select.name] = select;
    offer(this.unit, ["words", "tokens"].filter(unit => unit in LAYERS));
    this.drawOverview();
    this.show();
    for (const name of ["site", "layer", "head"]) {
      this[name].onchange = () => showInAll({ [name]: this[name].value });
    }
    this.unit.onchange = () => runs.forEach(run => {
      run.unit.value = this.unit.value;
      run.drawOverview();
      run.show();
    });
  }

  get layers() {
    return LAYERS[this.unit.value][this.index];
  }

  drawOverview() {
    this.find(".overview div").replaceChildren(...this.layers.flatMap(layer => {
      const heads = element("div", { className: "heads" }, ...layer.tops.map((_, head) => {
        const onclick = () => {
          showInAll({ site: layer.site, layer: layer.number, head: head + 1 });
          const heading = this.find(".detail h2");
          if (heading.getBoundingClientRect().top < 0) heading.scrollIntoView();
        };
        const title = titleOf(layer, head);
        return element("button", { title, ariaLabel: title, onclick }, thumbnail(layer, head), head + 1);
      }));
      heads.style.setProperty("--heads", layer.tops.length);
      return [element("h3", {}, `${layer.site}, layer ${layer.number}`), heads];
    }));
  }

  // What `wanted` leaves out stays as it is, and a layer or head that this run lacks is its last.
  show(wanted = {}) {
    offer(this.site, [...new Set(this.layers.map(layer => layer.site))], wanted.site);
    const ofSite = this.layers.filter(layer => layer.site === this.site.value);
    offer(this.layer, ofSite.map(layer => layer.number), wanted.layer);
    const layer = this.shown = ofSite[this.layer.selectedIndex];
    offer(this.head, layer.tops.map((_, head) => head + 1), wanted.head);
    const head = this.head.selectedIndex;
    this.weights = weightsOf(layer, head);
    this.top = layer.tops[head];

    const title = this.find(".detail h2").textContent = titleOf(layer, head);
    markOnly(this.all(".heads button"), [...this.all(".heads button")].find(x => x.title === title));
    const isExceeded = this.weights.flat().some(weight => weight > this.top + 1 / STEPS);
    this.find(".top").textContent = this.top.toPrecision(2) + (isExceeded ? " or more" : "");
    this.drawMap();
    this.find(".queries").replaceChildren(...layer.queries.map((word, query) => {
      const follow = () => this.follow(query);
      return element("button", { onpointerenter: follow, onfocus: follow, onclick: follow }, word);
    }));
    this.follow(Math.min(this.query ?? 0, layer.queries.length - 1));
  }

  drawMap() {
    const { queries, keys } = this.shown;
    const label = (word, scope) => element("th", { scope, title: word }, element("span", { dir: "auto" }, word));
    const lines = queries.map((word, query) => {
      const cells = this.weights[query].map(weight => shaded(element("td"), weight / this.top));
      const follow = event => this.follow(query, event.target.closest("th, td").cellIndex - 1);
      return element("tr", { onpointerover: follow, onclick: follow }, label(word, "row"), ...cells);
    });
    const top = element("tr", {}, element("th"), ...keys.map(word => label(word, "col")));
    this.find("table").replaceChildren(element("thead", {}, top), element("tbody", {}, ...lines));
    this.fit();
  }

  fit() {
    const map = this.find(".map"), { queries, keys } = this.shown;
    const across = (map.clientWidth - ROOM_FOR_LABELS) / keys.length;
    const down = (parseFloat(getComputedStyle(map).maxHeight) - ROOM_FOR_LABELS) / queries.length;
    const cell = Math.max(SMALLEST_CELL, Math.floor(Math.min(LARGEST_CELL, across, down)));
    map.style.setProperty("--cell", `${cell}px`);
    this.find(".wider").hidden = map.scrollWidth <= map.clientWidth && map.scrollHeight <= map.clientHeight;
  }

  // Says what one word attends to: the key under the pointer, or else its three strongest.
  follow(query, key = -1) {
    const { queries, keys } = this.shown, weights = this.weights[this.query = query];
    markOnly(this.all("tbody tr"), this.all("tbody tr")[query]);
    markOnly(this.all("th[scope=col]"), this.all("th[scope=col]")[key]);
    markOnly(this.all(".queries button"), this.all(".queries button")[query]);
    const most = Math.max(...weights) || 1;
    this.find(".keys").replaceChildren(...keys.map((word, each) =>
      shaded(element("span", { title: weights[each].toFixed(3) }, word), weights[each] / most)));
    const strongest = [...keys.keys()].filter(x => weights[x]).sort((a, b) => weights[b] - weights[a]);
    const named = (key < 0 ? strongest.slice(0, 3) : [key]).flatMap((each, place) =>
      [place ? ", " : " → ", isolated(keys[each]), ` ${weights[each].toFixed(2)}`]);
    this.find(".reading").replaceChildren(element("strong", {}, isolated(queries[query])), ...named);
  }
}

const runs = [...document.querySelectorAll(".run")].map((section, index) => new Run(section, index));
const showInAll = wanted => runs.forEach(run => run.show(wanted));
addEventListener("resize", () => runs.forEach(run => run.fit()));
darkTheme.addEventListener("change", () => runs.forEach(run => {
  run.drawOverview();
  run.show();
}));
