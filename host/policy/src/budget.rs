//! What one turn may spend, with all of its sub-agents.

use std::num::{NonZeroU32, NonZeroU64};

use serde::Deserialize;

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub tokens: Option<NonZeroU64>,
    pub cost: Option<Cost>,
    pub steps: Option<NonZeroU32>,
    pub fuel: Option<NonZeroU64>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Cost(pub f64);

impl TryFrom<f64> for Cost {
    type Error = &'static str;

    fn try_from(cost: f64) -> Result<Self, Self::Error> {
        (cost.is_finite() && cost > 0.0)
            .then_some(Self(cost))
            .ok_or("`cost` must be above zero")
    }
}

impl Budget {
    /// With `other` filling what this leaves open.
    pub fn or(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.or(other.tokens),
            cost: self.cost.or(other.cost),
            steps: self.steps.or(other.steps),
            fuel: self.fuel.or(other.fuel),
        }
    }
}
