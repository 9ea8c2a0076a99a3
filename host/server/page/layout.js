// Where a plan's nodes and edges go.

import { graphlib, layout } from "./libraries.js";

const [NODE_WIDTH, NODE_HEIGHT, GAP, STAGE_GAP] = [156, 48, 8, 28];
/** Past this many boxes, edges would show nothing, and the nodes stand in a grid. */
const MOST_BOXES = 40;

/** @typedef {{ x: number, y: number, width: number, height: number }} Box */
/** @typedef {{ width: number, height: number, nodes: Map<string, Box>, frames: Box[], edges: string[] }} Layout */
/** @typedef {Record<string, { after: string[] }>} Written */

/** Each node is one stage after the last that it waits for. @type {(written: Written) => string[][]} */
function stagesOf(written) {
  /** @type {Map<string, number>} */
  const known = new Map();
  /** @type {(id: string) => number} */
  const stage = (id) => {
    if (!known.has(id)) known.set(id, Math.max(-1, ...written[id].after.map(stage)) + 1);
    return known.get(id) ?? 0;
  };
  return [...Map.groupBy(Object.keys(written), stage)].sort(([a], [b]) => a - b).map(([, ids]) => ids);
}

/** Each group is one box, with its nodes in rows. @type {(written: Written, groups: string[][], columns: number, rankdir: string, nodeWidth: number) => Layout} */
function arrange(written, groups, columns, rankdir, nodeWidth) {
  const graph = new graphlib.Graph().setGraph({ rankdir, nodesep: GAP, ranksep: STAGE_GAP, edgesep: GAP, marginx: 2, marginy: 2 });
  const groupOf = new Map(groups.flatMap((ids, group) => ids.map((id) => [id, String(group)])));
  groups.forEach((ids, group) => {
    const [across, down, border] = [Math.min(ids.length, columns), Math.ceil(ids.length / columns), ids.length > 1 ? GAP : -GAP];
    graph.setNode(String(group), { width: across * (nodeWidth + GAP) + border, height: down * (NODE_HEIGHT + GAP) + border });
  });
  for (const [id, { after }] of Object.entries(written)) {
    // An edge that two others imply would only crowd them.
    const implied = new Set(after.flatMap((before) => written[before].after));
    for (const [from, to] of after.filter((before) => !implied.has(before)).map((before) => [groupOf.get(before), groupOf.get(id)])) {
      if (from && to && from !== to) graph.setEdge(from, to, {});
    }
  }
  layout(graph);

  /** @type {Layout} */
  const placed = { width: graph.graph().width, height: graph.graph().height, nodes: new Map(), frames: [], edges: [] };
  groups.forEach((ids, group) => {
    const { x, y, width, height } = graph.node(String(group));
    const [frame, inset] = [{ x: x - width / 2, y: y - height / 2, width, height }, ids.length > 1 ? GAP : 0];
    if (inset) placed.frames.push(frame);
    ids.forEach((id, place) => {
      const [column, row] = [place % columns, Math.floor(place / columns)];
      placed.nodes.set(id, { x: frame.x + inset + column * (nodeWidth + GAP), y: frame.y + inset + row * (NODE_HEIGHT + GAP), width: nodeWidth, height: NODE_HEIGHT });
    });
  });
  placed.edges = graph.edges().map((edge) => `M${graph.edge(edge).points.map((/** @type {Box} */ { x, y }) => `${x} ${y}`).join("L")}`);
  return placed;
}

/** Left to right if that fits in `room`, and else downwards, with a wide stage in rows. @type {(written: Written, room: number) => Layout} */
export function layOut(written, room) {
  const stages = stagesOf(written);
  const fitsAcross = stages.length * (NODE_WIDTH + STAGE_GAP) <= room && stages.every((ids) => ids.length <= 3);
  if (fitsAcross) return arrange(written, stages.flat().map((id) => [id]), 1, "LR", NODE_WIDTH);
  const columns = Math.max(2, Math.floor((room - 2 * GAP) / (NODE_WIDTH + GAP)));
  const nodeWidth = Math.min(NODE_WIDTH, Math.floor((room - 2 * GAP) / columns) - GAP);
  const groups = stages.flatMap((ids) => (ids.length > columns ? [ids] : ids.map((id) => [id])));
  return arrange(written, groups.length > MOST_BOXES ? [stages.flat()] : groups, columns, "TB", nodeWidth);
}
