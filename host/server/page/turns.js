// Folds a conversation's events into turns. Nothing is changed in place, so a view can tell what is new.

/** @typedef {{ topic: string, data: any, seq: number, turn: number }} NeoEvent */
/** @typedef {{ status: string, subject?: string, logs?: string, live?: string, end?: any }} NodeState */
/** @typedef {{ kind: string, [more: string]: any }} Item */
/** @typedef {{ id: number, message: string, items: Item[], tokens: number, status?: string, isRewound?: boolean, isAbsorbed?: boolean }} Turn */

const LIVE_LOG_CHARS = 20_000;

/** @type {(event: NeoEvent) => Turn} */
export const startTurn = ({ turn, data }) => ({ id: turn, message: data, items: [], tokens: 0 });

/** `isStored` is false for an event that a reload would not bring. @type {(turn: Turn, event: NeoEvent, isStored: boolean) => Turn} */
export function withEvent(turn, { topic, data }, isStored) {
  /** @type {(item: Item) => Turn} */
  const add = (item) => ({ ...turn, items: [...turn.items, item] });
  /** @type {(isIt: (item: Item) => boolean, change: (item: Item) => Item) => Turn | undefined} */
  const update = (isIt, change) => {
    const place = turn.items.findLastIndex(isIt);
    return place < 0 ? undefined : { ...turn, items: turn.items.with(place, change(turn.items[place])) };
  };
  /** @type {(item: Item) => boolean} */
  const isThePlan = (item) => item.kind === "plan" && item.lane === data.lane;

  if (topic.startsWith("node.")) {
    /** @type {(plan: Item) => Item} */
    const change = (plan) => ({ ...plan, nodes: new Map(plan.nodes).set(data.id, nodeAfter(plan.nodes.get(data.id), topic, data)) });
    return update((item) => isThePlan(item) && item.nodes.has(data.id), change) ?? turn;
  }
  switch (topic) {
    case "debug": {
      if (!data.plan?.flow) return turn;
      const nodes = new Map(Object.keys(data.plan.flow.nodes).map((id) => [id, { status: "waiting" }]));
      const { items } = update(isThePlan, (plan) => closed(plan)) ?? turn;
      return { ...turn, items: [...items, { kind: "plan", lane: data.lane, written: data.plan.flow.nodes, nodes }] };
    }
    case "assistant.delta":
      return (
        update((item) => item.stream === data.id, (reply) => ({ ...reply, text: reply.text + data.text })) ??
        add({ kind: "reply", text: data.text, stream: data.id, isPassing: true })
      );
    case "assistant": {
      const items = turn.items.filter((item) => !(item.stream !== undefined && data.includes(item.text.trim())));
      return { ...turn, items: [...items, { kind: "reply", text: data }] };
    }
    case "thinking":
      return (
        update((item) => item.kind === "thought" && item === turn.items.at(-1), (thought) => ({ ...thought, text: thought.text + data.content })) ??
        add({ kind: "thought", text: data.content })
      );
    case "approval.request":
      return add({ kind: "question", question: data });
    case "approval.done":
      return update((item) => item.question?.id === data.id, (item) => ({ ...item, outcome: data.answer })) ?? turn;
    case "usage":
      return { ...turn, tokens: turn.tokens + data.input_tokens + data.output_tokens };
    case "steer":
      return add({ kind: "steer", text: data });
    case "warning":
      return add({ kind: "note", text: data.message, isPassing: !isStored });
    case "resumed":
      return { ...turn, items: [...lasting(turn), { kind: "note", text: "Neo had stopped here, and went on." }] };
    case "compaction":
    case "compaction.steps":
      return add({ kind: "note", text: "Earlier parts were summarised, to make room." });
    case "lane.start":
      return add({ kind: "note", text: `↳ ${data.lane}: ${data.text}` });
    case "fork":
      return add({ kind: "fork", cid: data.cid });
    case "task.done":
      return { ...turn, status: data.status, isAbsorbed: data.steered !== undefined, items: lasting(turn).map((item) => closed(item, data.status)) };
    default:
      return turn;
  }
}

/** @type {(turn: Turn) => Item[]} */
const lasting = (turn) => turn.items.filter((item) => !item.isPassing);

/** @type {(node: NodeState, topic: string, data: any) => NodeState} */
function nodeAfter(node, topic, data) {
  switch (topic) {
    case "node.start":
      return { status: "running", subject: data.subject };
    case "node.log":
      return { ...node, logs: (node.logs ?? "") + data.logs };
    case "node.log.delta":
      return { ...node, live: ((node.live ?? "") + data.logs).slice(-LIVE_LOG_CHARS) };
    case "node.done":
      return { ...node, live: undefined, end: data, status: data.ok ? "done" : data.out?.error === "cancelled" ? "cancelled" : "failed" };
    case "node.skipped":
      return { ...node, end: data, status: "skipped" };
    case "node.reused":
      return { ...node, status: "reused" };
    case "node.interrupted":
      return { ...node, status: "interrupted" };
    default:
      return node;
  }
}

/** Ends what no event has ended. @type {(item: Item, turnStatus?: string) => Item} */
function closed(item, turnStatus) {
  if (item.kind === "question") return { outcome: "cancelled", ...item };
  if (item.kind !== "plan" || item.isClosed) return item;
  /** @type {Record<string, string>} */
  const ends = turnStatus === "cancelled" ? { waiting: "cancelled", running: "cancelled" } : { waiting: "not run", running: "interrupted" };
  const nodes = [...item.nodes].map(([id, node]) => /** @type {const} */ ([id, { ...node, live: undefined, status: ends[node.status] ?? node.status }]));
  return { ...item, isClosed: true, nodes: new Map(nodes) };
}
