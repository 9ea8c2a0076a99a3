//! Runs a neuro's test cases, each in a runtime of its own.

use std::path::Path;
use std::sync::Arc;

use futures::future::BoxFuture;
use neo_protocol::{Failure, Object, text};
use neo_registry::{Neuro, Registry};
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::files::shown;
use super::format::{self, Case, ExpectedResult};
use super::mock::MockEnv;
use crate::exec::{CallResult, Executor};
use crate::neuros::own_space;
use crate::testkit::test_runtime::TestRuntime;

/// A folder's cases, and its code as it is now.
pub struct Suite {
    pub cases: Vec<Case>,
    neuros: Vec<Arc<Neuro>>,
    is_a_draft: bool,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct CaseResult {
    pub name: String,
    /// With none, it passed.
    pub faults: Vec<String>,
    pub logs: String,
    pub fuel: u64,
    pub milliseconds: f64,
}

/// It needs no consent, and gets all that it requests.
pub(crate) fn run_case<'a>(
    executor: &'a Executor,
    suite: &'a Suite,
    case: &'a Case,
    cancel: CancellationToken,
) -> BoxFuture<'a, Result<CaseResult, Failure>> {
    Box::pin(async move {
        let neuro = suite.neuro_for(case)?;
        let mock = Arc::new(MockEnv::new(case, suite.is_a_draft));
        let runtime = TestRuntime::open(executor, mock.clone(), |workspace| {
            case.files.write_to(workspace)
        })
        .await;
        let runtime = runtime
            .map_err(|failure| Failure::failed(format!("the case `{}`: {failure}", case.name)))?;
        for (key, value) in &case.store {
            runtime
                .executor
                .host
                .store
                .set_value(
                    own_space(neuro),
                    key.clone(),
                    Some(value.to_string().into()),
                )
                .await?;
        }
        let run = runtime.executor.start_outside_a_chat(
            case.goal.clone().unwrap_or_else(|| case.name.clone()),
            cancel,
        )?;
        let CallResult {
            result,
            report,
            elapsed,
            ..
        } = runtime.call(&run, neuro, case.params.clone()).await?;
        let faults = [
            case.expect.of_result(&result),
            case.expect.files.faults_in(&runtime.workspace),
            mock.faults(),
        ]
        .concat();
        let name = case.name.clone();
        let milliseconds = elapsed.as_secs_f64() * 1000.0;
        Ok(CaseResult {
            name,
            faults,
            logs: report.logs,
            fuel: report.fuel,
            milliseconds,
        })
    })
}

impl Suite {
    pub(crate) async fn read(registry: &Registry, folder: &Path) -> Result<Suite, Failure> {
        let in_folder = |why| format!("{}: {why}", folder.display());
        let cases = format::read(folder).map_err(|why| Failure::invalid_input(in_folder(why)))?;
        let neuros = registry
            .try_folder(folder)
            .await
            .map_err(|why| Failure::failed(in_folder(why)))?;
        let suite = Suite {
            cases,
            neuros,
            is_a_draft: false,
        };
        suite
            .cases
            .iter()
            .try_for_each(|case| suite.neuro_for(case).map(drop))?;
        Ok(suite)
    }

    pub(crate) fn of_a_draft(neuro: Arc<Neuro>, folder: &Path) -> Result<Self, String> {
        Ok(Self {
            cases: format::read(folder)?,
            neuros: vec![neuro],
            is_a_draft: true,
        })
    }

    pub(crate) fn of_one(neuro: Arc<Neuro>, case: Case) -> Self {
        Self {
            cases: vec![case],
            neuros: vec![neuro],
            is_a_draft: false,
        }
    }

    fn neuro_for(&self, case: &Case) -> Result<&Arc<Neuro>, Failure> {
        let found = match (&case.neuro, self.neuros.as_slice()) {
            (None, [only]) => Some(only),
            (name, all) => all
                .iter()
                .find(|neuro| Some(&neuro.manifest.name) == name.as_ref()),
        };
        found.ok_or_else(|| {
            let names: Vec<String> = self
                .neuros
                .iter()
                .map(|neuro| neuro.manifest.name.clone())
                .collect();
            Failure::invalid_input(format!(
                "the case `{}` must set `neuro` to one of: {}",
                case.name,
                text::some_of(&names)
            ))
        })
    }
}

impl ExpectedResult {
    fn of_result(&self, result: &Result<Object, Failure>) -> Vec<String> {
        match result {
            Ok(output) if self.is_failure() => {
                vec![format!(
                    "it should have failed, but gave {}",
                    shown(&output.clone().into())
                )]
            }
            Ok(output) => {
                let fault = |(name, expected): (&String, &Value)| match output.get(name) {
                    Some(found) if is_same(found, expected) => None,
                    Some(found) => Some(format!(
                        "`{name}` is {}, not {}",
                        shown(found),
                        shown(expected)
                    )),
                    None => Some(format!("its output lacks `{name}`")),
                };
                self.output.iter().filter_map(fault).collect()
            }
            Err(failure) => {
                let kind = failure.kind.as_str();
                let instead = match (&self.error, &self.message) {
                    (None, None) => String::new(),
                    (Some(expected), _) if expected != kind => format!(", not with `{expected}`"),
                    (_, Some(part)) if !failure.to_string().contains(part) => {
                        format!(", but without {part:?} in its message")
                    }
                    _ => return Vec::new(),
                };
                vec![format!("it failed with `{kind}`{instead}: {failure}")]
            }
        }
    }
}

/// Languages differ on whether 2.0 is written as 2.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => a == b,
    }
}
