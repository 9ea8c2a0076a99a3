// A plan as a live graph. A node opens to what it was given, gave and touched.

import { Code, Json } from "./code.js";
import { layOut } from "./layout.js";
import { html, useLayoutEffect, useMemo, useRef, useSignal } from "./libraries.js";
import { Advice } from "./markdown.js";
import { counted, Facts } from "./parts.js";
import { addressOf } from "./pictures.js";

/** @type {Record<string, string>} */
const MARKS = { failed: "✗", interrupted: "!", running: "◐", waiting: "○", done: "✓", reused: "↺", cancelled: "⊘", skipped: "–", "not run": "–" };
/** @type {Record<string, number>} */
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
/** A larger plan may not be in view all at once, so it is summed up. */
const SMALL_PLAN = 6;
const SHOWN = 8;

/** @typedef {import("./turns.js").NodeState} NodeState */

/** @type {(ms: number) => string} */
const duration = (ms) => (ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(1)} s`);

/** @type {(props: { id: string, written: any, node: NodeState }) => unknown} */
function Details({ id, written, node: { status, logs, end = {} } }) {
  const failure = end.ok === false && status !== "cancelled" && html`${end.out.error}: <${Advice} text=${String(end.out.message)} />`;
  const rows = [
    ["Node", `${id}, ${status}`],
    ["Params", html`<${Json} value=${{ ...written.params, ...written.fed }} />`],
    ["For each", written.for_each && html`<${Json} value=${written.for_each} />`],
    ["Output", end.ok && html`<${Json} value=${end.out} />`],
    ["Failure", failure],
    ["Skipped, since", end.reason],
    ["Reused", status === "reused" && "It had finished in an earlier plan of this turn."],
    ["Logs", logs && html`<${Code} text=${logs} />`],
    ["Fuel", end.fuel?.toLocaleString()],
    ["Read", end.read?.join(", ")],
    ["Wrote", end.written?.join(", ")],
    ["Hosts", end.hosts?.join(", ")],
    ["Workers", end.workers?.join(", ")],
  ];
  return html`<div class="details"><${Facts} rows=${rows} /></div>`;
}

/** @type {(props: { nodes: Map<string, NodeState>, open: (id: string) => void }) => unknown} */
function Summary({ nodes, open }) {
  const byStatus = Map.groupBy(nodes.keys(), (id) => nodes.get(id)?.status);
  const counts = Object.keys(MARKS).flatMap((status) => (byStatus.has(status) ? `${byStatus.get(status)?.length} ${status}` : []));
  const failed = (byStatus.get("failed") ?? []).slice(0, SHOWN).map((id) => html`<button type="button" class="trouble" onClick=${() => open(id)}>✗ ${id}</button>`);
  return html`<div class="row summary"><span class="quiet">${counted(nodes.size, "node")}: ${counts.join(", ")}</span>${failed}</div>`;
}

/** @type {(props: { plan: { lane?: string, written: any, nodes: Map<string, NodeState> } }) => unknown} */
export function Graph({ plan: { lane, written, nodes } }) {
  const [frame, room] = [useRef(/** @type {HTMLElement | null} */ (null)), useSignal(0)];
  const [opened, focused] = [useSignal(/** @type {string | null} */ (null)), useSignal(/** @type {string | null} */ (null))];
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => requestAnimationFrame(() => (room.value = Math.floor(contentRect.width))));
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);
  const guess = Math.min(innerWidth - 60, 780);
  const { width, height, frames, edges, nodes: boxes } = useMemo(() => layOut(written, room.value || guess), [written, room.value]);
  const ids = [...boxes.keys()];

  /** The plan is one stop for Tab, and the arrows move within it. @type {(event: KeyboardEvent & { currentTarget: HTMLElement }) => void} */
  const onKeyDown = (event) => {
    const next = event.currentTarget.querySelectorAll("button")[ids.indexOf(focused.value ?? ids[0]) + STEPS[event.key]];
    if (next) event.preventDefault();
    next?.focus();
  };
  const buttons = [...boxes].map(([id, box]) => {
    const { status, subject, end } = nodes.get(id) ?? { status: "waiting" };
    const style = { left: `${box.x}px`, top: `${box.y}px`, width: `${box.width}px`, height: `${box.height}px` };
    return html`<button key=${id} type="button" class="node" data-node=${id} data-status=${status} style=${style} tabindex=${id === (focused.value ?? ids[0]) ? 0 : -1}
      aria-expanded=${opened.value === id} onFocus=${() => (focused.value = id)} onClick=${() => (opened.value = opened.value === id ? null : id)}>
      <i role="img" aria-label=${status}>${MARKS[status]}</i><b>${written[id].neuro}</b><small>${subject ?? id} · ${status === "done" ? duration(end.ms) : status}</small>
    </button>`;
  });
  const all = [...nodes.values()];
  const pictures = all.flatMap(({ end }) => (Array.isArray(end?.out?.images) ? end.out.images.flatMap((/** @type {any} */ own) => addressOf(own) ?? []) : []));
  const output = all.findLast((node) => node.live)?.live;
  return html`<div class="graph stack ${nodes.size === 1 ? "single" : ""}" role="group" aria-label="Plan">
    ${lane && html`<div class="quiet">In ${lane}</div>`}
    ${nodes.size > SMALL_PLAN && html`<${Summary} nodes=${nodes} open=${(/** @type {string} */ id) => (opened.value = id)} />`}
    <div ref=${frame} class="scrolls">
      <div class="canvas" style=${{ width: `${width}px`, height: `${height}px` }} onKeyDown=${onKeyDown}>
        <svg width=${width} height=${height} aria-hidden="true">${frames.map((box) => html`<rect ...${box} rx="12" />`)}${edges.map((d) => html`<path d=${d} />`)}</svg>
        ${buttons}
      </div>
    </div>
    ${output && html`<${Code} text=${output.trimEnd().split("\n").slice(-SHOWN).join("\n")} />`}
    ${opened.value !== null && html`<${Details} id=${opened.value} written=${written[opened.value]} node=${nodes.get(opened.value)} />`}
    ${pictures.slice(0, SHOWN).map((src) => html`<img class="picture" src=${src} alt="A picture from this plan" />`)}
  </div>`;
}
