//! What a turn and its sub-agents have spent of their budget.

use neo_model::Model;
use neo_policy::Budget;
use neo_protocol::model::Usage;
use neo_protocol::{Failure, limits};
use parking_lot::Mutex;

pub(crate) struct BudgetTracker {
    budget: Budget,
    spent: Mutex<Spent>,
}

#[derive(Default, Clone, Copy)]
struct Spent {
    tokens: u64,
    cost: f64,
    fuel: u64,
    agents: usize,
    workflows: usize,
}

impl BudgetTracker {
    pub fn new(budget: Budget) -> Self {
        Self {
            budget,
            spent: Mutex::default(),
        }
    }

    pub fn steps(&self) -> u32 {
        self.budget.steps.map_or(limits::TURN_STEPS, u32::from)
    }

    /// The limit that leaves no room for another question to a model, as in "the limit of 500 tokens".
    pub fn reached(&self) -> Option<String> {
        let Budget {
            tokens, cost, fuel, ..
        } = self.budget;
        let spent = *self.spent.lock();
        let tokens = tokens
            .filter(|most| spent.tokens >= most.get())
            .map(|most| format!("{most} tokens"));
        let cost = cost
            .filter(|most| spent.cost >= most.0)
            .map(|most| money(Some(most.0)));
        let fuel = fuel
            .filter(|most| spent.fuel >= most.get())
            .map(|most| format!("{most} fuel"));
        tokens
            .or(cost)
            .or(fuel)
            .map(|most| format!("the limit of {most}"))
    }

    /// Refuses a model whose answer could not be paid for, or not be counted.
    pub fn admit(&self, model: &Model) -> Result<(), String> {
        if self.budget.cost.is_some() && model.cost(&Usage::default()).is_none() {
            let name = model.name();
            return Err(format!(
                "the budget has a `cost`, and `{name}` has no price; set `price` under [models.\"{name}\"] in config.toml"
            ));
        }
        self.reached()
            .map_or(Ok(()), |limit| Err(format!("the turn has reached {limit}")))
    }

    /// `None` if there is no limit.
    pub fn fuel_left(&self) -> Result<Option<u64>, Failure> {
        let Some(most) = self.budget.fuel else {
            return Ok(None);
        };
        let left = Some(most.get().saturating_sub(self.spent.lock().fuel)).filter(|left| *left > 0);
        left.map(Some)
            .ok_or_else(|| Failure::quota(format!("the turn has reached the limit of {most} fuel")))
    }

    pub fn add_fuel(&self, fuel: u64) {
        let mut spent = self.spent.lock();
        spent.fuel = spent.fuel.saturating_add(fuel);
    }

    pub fn add_model_call(&self, cost: Option<f64>, usage: &Usage) {
        let mut spent = self.spent.lock();
        spent.tokens += usage.input_tokens + usage.output_tokens;
        spent.cost += cost.unwrap_or(0.0);
    }

    pub fn start_a_workflow(&self) -> Result<(), Failure> {
        let mut spent = self.spent.lock();
        spent.workflows += 1;
        let too_many = || {
            Failure::quota(format!(
                "a turn may run {} workflows at most",
                limits::WORKFLOWS_IN_A_TURN
            ))
        };
        if spent.workflows > limits::WORKFLOWS_IN_A_TURN {
            Err(too_many())
        } else {
            Ok(())
        }
    }

    pub fn start_agents(&self, agents: usize) -> Result<(), Failure> {
        let mut spent = self.spent.lock();
        if spent.agents + agents > limits::AGENTS_IN_A_TURN {
            return Err(Failure::quota(format!(
                "a turn may have {} sub-agents at most",
                limits::AGENTS_IN_A_TURN
            )));
        }
        spent.agents += agents;
        Ok(())
    }
}

pub(crate) fn money(cost: Option<f64>) -> String {
    cost.map_or_else(
        || "unknown".into(),
        |cost| format!("${cost:.*}", if cost < 1.0 { 4 } else { 2 }),
    )
}
