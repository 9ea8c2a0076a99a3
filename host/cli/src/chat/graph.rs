//! A plan's graph, drawn for the terminal or written as Mermaid.

use std::collections::HashMap;

use neo_events::PlanGraph;
use neo_protocol::text;

use crate::layout::{cut, width_of};
use crate::output::{CYAN, DIM, Line, PLAIN};

/// Each node comes after those that it waits for.
pub struct Graph(Vec<Node>);

struct Node {
    id: String,
    neuro: String,
    params: String,
    after: Vec<usize>,
}

impl Graph {
    /// `None` if a node waits for one that never comes.
    pub fn of(flow: &PlanGraph) -> Option<Self> {
        let written = &flow.nodes;
        let (mut nodes, mut placed) = (Vec::new(), HashMap::<&str, usize>::new());
        while nodes.len() < written.len() {
            let before = nodes.len();
            for (id, node) in written {
                let after: Option<Vec<usize>> = node
                    .after
                    .iter()
                    .map(|id| placed.get(id.as_str()).copied())
                    .collect();
                let Some(after) = after.filter(|_| !placed.contains_key(id.as_str())) else {
                    continue;
                };
                let params: Vec<String> = node
                    .params
                    .iter()
                    .map(|(key, value)| format!("{key}={}", text::shorten(&value.to_string(), 40)))
                    .collect();
                let [shown_id, neuro, params] = [id, &node.neuro, &params.join(" ")]
                    .map(|text| text::for_terminal(&text::one_line(text)));
                placed.insert(id, nodes.len());
                nodes.push(Node {
                    id: shown_id,
                    neuro,
                    params,
                    after,
                });
            }
            if nodes.len() == before {
                return None;
            }
        }
        Some(Self(nodes))
    }

    pub fn has_several_nodes(&self) -> bool {
        self.0.len() > 1
    }

    /// A node to a row, with a line down from each to those that wait for it. If those would not fit, they are named.
    pub fn drawn(&self, width: usize) -> Vec<Line> {
        let rows = self.rows(width / 4);
        let lanes = rows
            .iter()
            .flatten()
            .map(|(row, _)| width_of(row))
            .max()
            .unwrap_or(1);
        let ids = self
            .0
            .iter()
            .map(|node| width_of(&node.id))
            .max()
            .unwrap_or(0)
            .min(width / 4);
        let mut lines = Vec::new();
        for (position, node) in self.0.iter().enumerate() {
            let (row, below, detail) = match &rows {
                Some(rows) => (
                    rows[position].0.as_str(),
                    rows[position].1.as_str(),
                    node.params.clone(),
                ),
                None if node.after.is_empty() => ("●", "", node.params.clone()),
                None => {
                    let after: Vec<String> =
                        node.after.iter().map(|at| self.0[*at].id.clone()).collect();
                    ("●", "", format!("← {}", text::some_of(&after)))
                }
            };
            let label = format!(
                "  {}{}  {}",
                node.id,
                " ".repeat(ids.saturating_sub(width_of(&node.id))),
                node.neuro
            );
            let detail = if detail.is_empty() {
                detail
            } else {
                format!("  {detail}")
            };
            lines.push(cut(
                vec![
                    (CYAN, format!("{row:lanes$}")),
                    (PLAIN, label),
                    (DIM, detail),
                ],
                width,
            ));
            lines.extend((!below.is_empty()).then(|| vec![(CYAN, below.to_owned())]));
        }
        lines
    }

    /// For each node, its row and the row under it. A lane carries one node's output until its last use.
    fn rows(&self, most_lanes: usize) -> Option<Vec<(String, String)>> {
        let mut last_use = vec![None; self.0.len()];
        self.0.iter().enumerate().for_each(|(at, node)| {
            node.after
                .iter()
                .for_each(|used| last_use[*used] = Some(at))
        });
        let mut lanes = vec![None::<usize>; most_lanes];
        let mut rows = Vec::new();
        for (position, node) in self.0.iter().enumerate() {
            let joins =
                |lane: &Option<usize>| lane.is_some_and(|source| node.after.contains(&source));
            let ends = |lane: &Option<usize>| {
                lane.is_some_and(|source| last_use[source] == Some(position))
            };
            let own = lanes
                .iter()
                .position(ends)
                .or_else(|| lanes.iter().position(Option::is_none))?;
            let left = lanes
                .iter()
                .position(joins)
                .map_or(own, |first| first.min(own));
            let right = lanes
                .iter()
                .rposition(joins)
                .map_or(own, |last| last.max(own));
            let cell = |(at, lane): (usize, &Option<usize>)| {
                let mark = match (at == own, ends(lane), joins(lane), lane.is_some()) {
                    (true, ..) => '●',
                    (_, true, ..) => {
                        if at == right {
                            '╯'
                        } else {
                            '┴'
                        }
                    }
                    (_, _, true, _) if at == left => '├',
                    (_, _, true, _) => {
                        if at == right {
                            '┤'
                        } else {
                            '┼'
                        }
                    }
                    (.., true) => '│',
                    _ => {
                        if (left..right).contains(&at) {
                            '─'
                        } else {
                            ' '
                        }
                    }
                };
                [
                    mark,
                    if (left..right).contains(&at) {
                        '─'
                    } else {
                        ' '
                    },
                ]
            };
            let row: String = lanes.iter().enumerate().flat_map(cell).collect();
            lanes
                .iter_mut()
                .filter(|lane| ends(lane))
                .for_each(|lane| *lane = None);
            lanes[own] = last_use[position].map(|_| position);
            let below: String = lanes
                .iter()
                .map(|lane| if lane.is_some() { "│ " } else { "  " })
                .collect();
            rows.push((row.trim_end().to_owned(), below.trim_end().to_owned()));
        }
        Some(rows)
    }

    pub fn as_mermaid(&self) -> String {
        // An id is the model's own text, so it appears only in a label, and there as entities.
        let escape = |c: char| {
            if c.is_alphanumeric() || " _-.:".contains(c) {
                c.to_string()
            } else {
                format!("#{};", u32::from(c))
            }
        };
        let mut text = "flowchart TD".to_owned();
        for (at, node) in self.0.iter().enumerate() {
            let label: String = format!("{}: {}", node.id, node.neuro)
                .chars()
                .map(escape)
                .collect();
            text += &format!("\n    n{at}[\"{label}\"]");
            node.after
                .iter()
                .for_each(|earlier| text += &format!("\n    n{earlier} --> n{at}"));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use neo_events::PlanNode;

    use super::*;

    fn graph(nodes: &[(&str, &[&str])]) -> Graph {
        let nodes = nodes.iter().map(|(id, after)| {
            let after = after.iter().map(ToString::to_string).collect();
            (
                id.to_string(),
                PlanNode {
                    neuro: "echo".into(),
                    after,
                    ..PlanNode::default()
                },
            )
        });
        Graph::of(&PlanGraph {
            start: None,
            nodes: nodes.collect(),
        })
        .unwrap()
    }

    fn drawn(graph: &Graph, width: usize) -> Vec<String> {
        graph
            .drawn(width)
            .iter()
            .map(crate::output::words_of)
            .collect()
    }

    #[test]
    fn a_diamond_is_drawn_in_order_or_named_where_it_would_not_fit() {
        let diamond = graph(&[("d", &["b", "c"]), ("a", &[]), ("b", &["a"]), ("c", &["a"])]);
        assert_eq!(
            drawn(&diamond, 80),
            [
                "●    a  echo",
                "│",
                "├─●  b  echo",
                "│ │",
                "● │  c  echo",
                "│ │",
                "●─╯  d  echo"
            ]
        );
        let roots = ["a", "b", "c", "d", "e", "f", "g", "h", "i"];
        let fan: Vec<_> = roots
            .iter()
            .map(|id| (*id, &[][..]))
            .chain([("z", &roots[..])])
            .collect();
        assert_eq!(drawn(&graph(&fan), 24)[9], "●  z  echo  ← a, b, c, …");
    }

    #[test]
    fn an_id_stays_text_in_mermaid() {
        assert_eq!(
            graph(&[("a\"]", &[])]).as_mermaid(),
            "flowchart TD\n    n0[\"a#34;#93;: echo\"]"
        );
    }
}
