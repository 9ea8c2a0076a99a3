//! Whoever follows a run: it is told of each step, and may answer questions.

use neo_runtime::{Answer, Question};

use crate::report::StepReport;

pub trait Observer {
    fn step_ended(&mut self, step: &StepReport);
    /// For a question that the step has no answer to. `None` if there is nobody to ask.
    fn ask(&mut self, question: &Question) -> impl Future<Output = Option<Answer>>;
}
