const WAIT = -1, DOUBLE_TAP = 1, LONG_PRESS = 2;
const LISTED = 300; // episodes in the sidebar at once
const counted = (steps) => `${steps} step${steps === 1 ? "" : "s"}`;
const block = (id) => JSON.parse(byId(id).textContent);

let index, episode = 0, steps = [], current = 0;

function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function drawing({ action, target }) {
  const percent = (value) => `${value / 10}%`;
  const dot = ([x, y], r) => shape("circle", { cx: percent(x), cy: percent(y), r });
  const svg = shape("svg", {});
  for (const [left, top, right, bottom] of [target.touch, ...(target.lift ?? [])].filter(Boolean)) {
    const size = { width: percent(right - left), height: percent(bottom - top) };
    svg.append(shape("rect", { x: percent(left), y: percent(top), rx: 4, ...size }));
  }
  if (action.coordinate) svg.append(dot(action.coordinate, action.action_type === LONG_PRESS ? 20 : 11));
  if (action.action_type === DOUBLE_TAP) svg.append(dot(action.coordinate, 20));
  if (action.start_coordinate) {
    const [x1, y1, x2, y2] = [...action.start_coordinate, ...action.end_coordinate].map(percent);
    const head = shape("marker", { id: "head", orient: "auto", overflow: "visible" });
    head.append(shape("path", { d: "M-4,-3 L0,0 L-4,3", "stroke-width": 1 }));
    svg.append(head, dot(action.start_coordinate, 8), shape("line", { x1, y1, x2, y2, "marker-end": "url(#head)" }));
  }
  return svg;
}

function picture(src, alt, ...overlays) {
  if (!src) return make("div", { className: "blank" }, "no picture");
  return make("div", { className: "screen" }, make("img", { src, alt }), ...overlays);
}

/** The latest, since a forced wait has none. */
function prioritiesAt(position) {
  while (position > 0 && !Object.keys(steps[position].priorities).length) position--;
  return steps[position].priorities;
}

function drawChart() {
  const canvas = byId("chart"), pen = canvas.getContext("2d");
  const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
  const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
  const pitch = width / steps.length, top = height / 10;
  steps.forEach((step, position) => {
    let y = height;
    Object.values(prioritiesAt(position)).forEach((share, channel) => {
      pen.fillStyle = colour(channel);
      y -= share * (height - top);
      pen.fillRect(position * pitch, y, pitch + 1, share * (height - top) + 1);
    });
    pen.fillStyle = "#ff3d71";
    if (step.action.action_type !== WAIT) pen.fillRect(position * pitch, 0, Math.max(pitch - 1, 3), top / 2);
  });
  pen.strokeStyle = getComputedStyle(canvas).color;
  pen.lineWidth = 2 * devicePixelRatio;
  pen.strokeRect(current * pitch, 1, pitch, height - 2);
}

function showStep(position) {
  if (!steps.length) return;
  current = Math.max(0, Math.min(position, steps.length - 1));
  const step = steps[current], media = block(`media-${episode}-${Math.floor(current / index.batch)}`);
  byId("action").textContent = `${step.index}: ${step.label}`;
  const state = [`${step.time.toFixed(1)} s`, step.state.app, step.state.playback, step.dropped && "dropped"];
  byId("when").textContent = state.filter(Boolean).join(" · ");
  byId("error").textContent = step.error ?? "";
  byId("previous").disabled = current === 0;
  byId("next").disabled = current === steps.length - 1;
  fill("screen", [picture(media[step.screen], "The screen before the action", drawing(step))]);
  fill("next-screen", [picture(media[step.next_screen], "The screen after the action")]);
  const player = (tag, src, more) => (src ? [make(tag, { src, controls: true, ...more })] : []);
  fill("clip", player("video", media[step.clip], { loop: true, muted: true }));
  fill("audio", player("audio", media[step.audio]));
  const note = ([name, text]) => make("p", {}, make("span", { className: "soft" }, `${name}: `), text);
  fill("notes", Object.entries(step.notes).map(note));
  showSenses({ ...step, priorities: prioritiesAt(current) });
  for (const chip of byId("strip").children) chip.ariaCurrent = chip.first <= current && current <= chip.last;
  drawChart();
}

/** A button for each action, and one for each run of waits. */
function chips() {
  const runs = [];
  steps.forEach((step, position) => {
    const run = runs.at(-1), waits = step.action.action_type === WAIT;
    if (waits && run?.waits && run.step.dropped === step.dropped) run.last = position;
    else runs.push({ step, waits, first: position, last: position });
  });
  return runs.map(({ step, waits, first, last }) => {
    const className = step.dropped ? "dropped" : waits ? "soft" : "";
    const text = waits ? `wait × ${last - first + 1}` : step.label;
    return make("button", { className, first, last, onclick: () => showStep(first) }, text);
  });
}

function transcript() {
  return steps.flatMap((step, position) => {
    const said = step.fresh ? [step.heard.slice(-step.fresh).join(" ") + " "] : [];
    const done = step.action.action_type === WAIT ? [] : [make("mark", {}, step.label), " "];
    return make("span", { onclick: () => showStep(position) }, ...said, ...done);
  });
}

function showEpisode(number) {
  const facts = index.episodes[(episode = number)];
  const parts = Array.from({ length: Math.ceil(facts.steps / index.batch) }, (_, part) => `steps-${number}-${part}`);
  steps = parts.flatMap(block);
  byId("goal").textContent = document.title = facts.goal;
  byId("reason").textContent = facts.reason ?? "";
  const details = [facts.outcome, counted(facts.steps), facts.model, facts.app, facts.kind, facts.split, facts.name];
  const badge = (text, sort = "") => make("span", { className: `badge ${sort}` }, text);
  fill("facts", [badge(facts.verdict, facts.verdict), ...details.filter(Boolean).map((text) => badge(text))]);
  const channels = Object.keys(steps.find((step) => Object.keys(step.priorities).length)?.priorities ?? {});
  const swatch = (position) => make("i", { className: "swatch", style: `background:${colour(position)}` });
  fill("legend", channels.flatMap((name, position) => [swatch(position), name]));
  fill("strip", chips());
  fill("transcript", steps.some((step) => step.fresh) ? transcript() : []);
  listEpisodes();
  showStep(steps.findIndex((step) => step.action.action_type !== WAIT));
}

function listEpisodes() {
  const wanted = byId("filter").value.toLowerCase();
  const words = (facts) => [facts.goal, facts.name, facts.app, facts.kind, facts.verdict, facts.split].join(" ");
  const found = [...index.episodes.entries()].filter(([, facts]) => words(facts).toLowerCase().includes(wanted));
  byId("count").textContent = `${Math.min(found.length, LISTED)} of ${index.episodes.length} episodes`;
  fill("episodes", found.slice(0, LISTED).map(([number, facts]) => {
    const properties = { onclick: () => showEpisode(number), ariaCurrent: number === episode };
    return make("button", properties, facts.goal, make("small", {}, `${facts.verdict} · ${counted(facts.steps)}`));
  }));
}

addEventListener("DOMContentLoaded", () => {
  index = block("index");
  byId("sidebar").hidden = index.episodes.length < 2;
  byId("filter").oninput = listEpisodes;
  byId("previous").onclick = () => showStep(current - 1);
  byId("next").onclick = () => showStep(current + 1);
  byId("chart").onclick = ({ offsetX, target }) => showStep(Math.floor((offsetX / target.clientWidth) * steps.length));
  addEventListener("keydown", ({ key, target }) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (move && !target.matches("input, audio, video")) showStep(current + move);
  });
  addEventListener("resize", drawChart);
  showEpisode(0);
});
