//! Puts a graph's nodes in one order, and finds its cycles.

pub(crate) struct Order {
    /// Written order, except that each node comes after all that it needs.
    pub sequence: Vec<usize>,
    /// Each is a list of nodes, of which each needs the next, and the last needs the first.
    pub cycles: Vec<Vec<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Done,
}

/// Enough to act on. A dense graph has very many.
const REPORTED_CYCLES: usize = 10;

/// A depth-first walk with its own stack, since a chain can be as long as the plan.
pub(crate) fn order(needs: &[Vec<usize>]) -> Order {
    let mut order = Order {
        sequence: Vec::new(),
        cycles: Vec::new(),
    };
    let mut visits = vec![Visit::New; needs.len()];
    for root in 0..needs.len() {
        if visits[root] != Visit::New {
            continue;
        }
        let mut stack = vec![(root, needs[root].iter())];
        while let Some((node, remaining)) = stack.last_mut() {
            visits[*node] = Visit::Open;
            match remaining.next().map(|&needed| (needed, visits[needed])) {
                Some((needed, Visit::New)) => stack.push((needed, needs[needed].iter())),
                Some((needed, Visit::Open)) if order.cycles.len() < REPORTED_CYCLES => {
                    order.cycles.push(
                        stack
                            .iter()
                            .map(|(node, _)| *node)
                            .skip_while(|node| *node != needed)
                            .collect(),
                    );
                }
                Some(_) => {}
                None => {
                    visits[*node] = Visit::Done;
                    order.sequence.push(*node);
                    stack.pop();
                }
            }
        }
    }
    order
}
