// Each panel asks the API again and again. Text only ever enters the page as text nodes.

const MOST_CHIPS = 12;
const $ = (selector) => document.querySelector(selector);
const basket = new Set();
let transactions = 0; // in the windows that are shown

// Small parts

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

const row = (...children) => element("div", "row", ...children);
const what = (...children) => element("div", "what", ...children);
const faint = (text) => element("span", "faint", text);
const figure = (text, style = "") => element("span", `figure ${style}`, text);
const whole = (number) => number.toLocaleString("en");
const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
const atLeast = (entry) => (entry.at_most ? "≥ " : "");

// Control characters and marks of direction are spelt out, so that no item can pass for another.
const visible = (text) =>
  String(text).replace(/[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

function chip(item) {
  const button = element("button", basket.has(item) ? "chip chosen" : "chip", visible(item));
  Object.assign(button, { type: "button", title: visible(item), onclick: () => toggle(item) });
  return button;
}

function chips(items, make = chip) {
  const more = items.length > MOST_CHIPS ? [faint(`and ${items.length - MOST_CHIPS} more`)] : [];
  return [...items.slice(0, MOST_CHIPS).map((item) => make(item)), ...more];
}

function bar(share) {
  const fill = element("div", "");
  fill.style.width = percent(share);
  return element("div", "bar", fill);
}

function sparkline(counts) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [svg, area, line] = ["svg", "polygon", "polyline"].map(make);
  const series = counts.length > 1 ? counts : [counts[0], counts[0]];
  // The range is at least a third of the count, so that noise looks like noise.
  const high = Math.max(...series, 1);
  const low = Math.min(...series, (high * 2) / 3);
  const y = (count) => 24 - (22 * (count - low)) / (high - low);
  const points = series.map((count, at) => `${(130 * at) / (series.length - 1)},${y(count)}`);
  line.setAttribute("points", points.join(" "));
  area.setAttribute("points", ["0,26", ...points, "130,26"].join(" "));
  const attributes = { class: "spark", viewBox: "0 0 130 26", preserveAspectRatio: "none" };
  for (const [name, value] of Object.entries(attributes)) svg.setAttribute(name, value);
  svg.append(area, line);
  return svg;
}

function age(milliseconds) {
  const seconds = Math.max(0, milliseconds / 1000);
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [length, unit] = units.find(([each]) => seconds >= 2 * each) ?? [1, "s"];
  return `${Math.floor(seconds / length)} ${unit} ago`;
}

// The API

async function ask(route, parameters = {}, scoped = true) {
  const query = new URLSearchParams(scoped ? $("#scope").value : "");
  for (const [name, value] of Object.entries(parameters)) {
    for (const each of [value].flat()) query.append(name, each);
  }
  const response = await fetch(`api/${route}?${query}`);
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), answer);
  return answer;
}

// Panels: each gives its rows, what to say if there are none, and a note for its title

async function itemsets() {
  const answer = await ask("itemsets", {
    item: [...basket],
    min_size: $("#size").value,
    maximal: $("#maximal").checked,
    limit: 10,
    history: true,
  });
  const rows = answer.itemsets.map((entry, place) =>
    row(
      what(...chips(entry.items)),
      sparkline(answer.history[place]),
      figure(atLeast(entry) + whole(entry.count), "wide faint"),
      figure(percent(entry.count / Math.max(transactions, entry.count)), "strong"),
    ),
  );
  return { rows, empty: "Nothing of this kind is frequent." };
}

const strength = (rule) => [
  bar(rule.confidence),
  figure(atLeast(rule) + percent(rule.confidence, 0), "strong"),
  figure(`lift ${rule.lift.toFixed(1)}`, "faint"),
];

async function rules() {
  const wanted = { item: [...basket], min_lift: 1, limit: 7 };
  let note = "Most confident first";
  const answer = await ask("rules", wanted).catch((error) => {
    if (!error.min_count) throw error;
    note = `Among itemsets that occur ${whole(error.min_count)} times or more`;
    return ask("rules", { ...wanted, min_count: error.min_count });
  });
  const rows = answer.rules.map((rule) =>
    row(what(...chips(rule.if), faint("→"), ...chips(rule.then)), ...strength(rule)),
  );
  return { rows, note, empty: "No rules yet." };
}

async function suggestions() {
  $("#suggestions").hidden = !basket.size;
  if (!basket.size) return { rows: [] };
  const item = [...basket];
  const [answer, support] = await Promise.all([
    ask("suggest", { item, min_lift: 1, limit: 5 }),
    ask("support", { item }),
  ]);
  const rows = answer.suggestions.map((each) =>
    row(what(chip(each.item), faint(`because of ${each.because.map(visible).join(", ")}`)), ...strength(each)),
  );
  const range = [...new Set([support.at_least, support.at_most])].map(whole).join(" to ");
  return { rows, note: `Your selection occurs ${range} times`, empty: "Nothing stands out." };
}

async function trends() {
  const answer = await ask("trending", { seconds: $("#since").value, limit: 4 });
  const share = ({ at_least, at_most }, size) =>
    at_least === at_most ? percent(at_least / size)
    : at_least ? `≥ ${percent(at_least / size)}`
    : `≤ ${percent(at_most / size)}`;
  const rowsOf = (direction, arrow) =>
    answer[direction].map((trend) =>
      row(
        element("span", direction, arrow),
        what(...chips(trend.items)),
        figure(`${share(trend.before, answer.size_before)} →`, "faint"),
        figure(share(trend.now, answer.size_now), `strong ${direction}`),
      ),
    );
  const empty = answer.size_before ? "No change is large enough to tell from chance." : "Waiting for a later window to compare.";
  return { rows: [...rowsOf("rising", "▲"), ...rowsOf("falling", "▼")], empty };
}

async function predictions() {
  // The newest of each label come first, or the commonest label would fill the panel.
  const latest = (await ask("predictions", { limit: 100 })).predictions;
  const firsts = latest.filter((each, at) => latest.findIndex((p) => p.label === each.label) === at);
  const shown = new Set([...new Set([...firsts, ...latest])].slice(0, 7));
  const condition = (text) => element("span", "chip", visible(text));
  const reason = ([rule]) => (rule ? [faint("because"), ...chips(rule.items, condition)] : [faint("no rule listed")]);
  const rows = latest.filter((each) => shown.has(each)).map((each) =>
    row(
      what(element("bdi", "strong", visible(each.label ?? "No label yet")), ...reason(each.rules)),
      figure(visible(each.id ?? `#${each.offset}`).slice(0, 20), "faint"),
      figure(each.confidence === null ? "" : percent(each.confidence, 0), "strong"),
    ),
  );
  return { rows, empty: "None. Set classifier.label to have the worker predict." };
}

async function partitions() {
  const answer = await ask("partitions", {}, false);
  const name = (each) => `${each.topic}[${each.partition}]`;
  const value = ({ topic, partition }) => String(new URLSearchParams({ topic, partition }));
  const known = new Set([...$("#scope").options].map((option) => option.value));
  for (const each of answer.partitions) {
    if (!known.has(value(each))) $("#scope").add(new Option(name(each), value(each)));
  }
  const shown = answer.partitions.filter((each) => ["", value(each)].includes($("#scope").value));
  transactions = shown.reduce((sum, each) => sum + each.size, 0);
  const waiting = shown.filter((each) => !each.ready).length;
  const gaps = waiting ? `, and ${waiting} without an answer` : "";
  const windows = `${shown.length - waiting} window${shown.length - waiting === 1 ? "" : "s"}`;
  showStatus(`${whole(transactions)} transactions in ${windows}${gaps}`, false);

  const details = (each) => [
    what(name(each), faint(`${whole(each.itemsets)} itemsets, count ≥ ${whole(each.min_count)}`)),
    bar(each.size / each.window),
    figure(`${percent(Math.floor((100 * each.size) / each.window) / 100, 0)} full`),
    figure(each.timestamp > 0 ? age(answer.now - each.timestamp) : "", "faint"),
  ];
  const rows = shown.map((each) =>
    row(...(each.ready ? details(each) : [what(name(each), faint("waiting for a snapshot"))])),
  );
  return { rows, empty: "No worker of this group has published yet." };
}

// Keeping it live

function showStatus(text, failed) {
  if ($("#status").textContent !== text) $("#status").textContent = text;
  $("#status").classList.toggle("failed", failed);
}

// Rows stay as they are under a pressed button or the keyboard's focus, or clicks would be lost.
const isInUse = (section) => section.querySelector(".rows :active, .rows :focus-visible");

function keepFresh(load) {
  const section = $(`#${load.name}`);
  let timer;
  let newest = 0;
  return async function refresh(force = false) {
    clearTimeout(timer);
    const [turn, started] = [++newest, performance.now()];
    if (!document.hidden || force) {
      const { rows, empty = "", note = "" } = await load().catch((error) => {
        if (load === partitions) showStatus(`No answer from the server: ${error.message}`, true);
        return { rows: error.error ? [] : null, empty: error.message };
      });
      if (turn !== newest) return;
      if (rows && (force || !isInUse(section))) {
        section.querySelector(".rows").replaceChildren(...(rows.length ? rows : [element("p", "empty", empty)]));
        section.querySelector(".note")?.replaceChildren(note);
      }
    }
    // A slow query is asked less often, so that the page cannot keep the server busy.
    timer = setTimeout(refresh, Math.max(1000, 10 * (performance.now() - started)));
  };
}

const [refreshPartitions, ...others] = [partitions, itemsets, rules, suggestions, trends, predictions].map(keepFresh);

async function refreshAll() {
  await refreshPartitions(true); // shares need its total
  for (const refresh of others) refresh(true);
}

function toggle(item) {
  if (!basket.delete(item)) basket.add(item);
  $("#basket").replaceChildren(...[...basket].map(chip));
  $("#query").value = "";
  $("#matches").hidden = true;
  refreshAll();
}

async function search() {
  const text = $("#query").value;
  const found = text ? (await ask("items", { text, limit: 8 })).itemsets : [];
  if (text !== $("#query").value) return [];
  const rows = found.map((each) => row(what(chip(each.items[0])), figure(atLeast(each) + whole(each.count), "faint")));
  $("#matches").replaceChildren(...(rows.length ? rows : [element("p", "empty", "No frequent item has that name.")]));
  $("#matches").hidden = !text;
  return found;
}

$("#query").oninput = search;
$("#search").onsubmit = async (event) => {
  event.preventDefault();
  const [first] = await search();
  if (first) toggle(first.items[0]);
};
for (const id of ["scope", "size", "maximal", "since"]) $(`#${id}`).onchange = refreshAll;
refreshAll();
