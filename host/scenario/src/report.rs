//! What came of a scenario, step by step.

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct ScenarioReport {
    pub file: String,
    pub steps: Vec<StepReport>,
}

#[derive(Debug, Serialize)]
pub struct StepReport {
    pub text: String,
    pub verdict: Verdict,
    pub reply: String,
    pub faults: Vec<String>,
    pub seconds: f64,
    pub usage: neo_runtime::Total,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Failed,
    /// An earlier step failed.
    Skipped,
}

impl ScenarioReport {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.steps
            .iter()
            .filter(|step| step.verdict == verdict)
            .count()
    }
}
