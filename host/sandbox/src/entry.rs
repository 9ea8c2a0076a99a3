//! The three ways into a component.

use neo_policy::sandbox::EntryPoint;
use neo_protocol::{Failure, FailureKind, json, limits, text};
use wasmtime::Store;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{ComponentExportIndex, InstancePre, Val};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::CommandPre;

use crate::bindings::NeuroPre;
use crate::logs::Logs;
use crate::outcome::{self, Returned};
use crate::state::InstanceState;
use crate::values;

pub(crate) enum ExportedFunction {
    Run(NeuroPre<InstanceState>),
    Command(CommandPre<InstanceState>),
    Function(
        InstancePre<InstanceState>,
        ComponentExportIndex,
        ComponentFunc,
    ),
}

impl ExportedFunction {
    pub fn find(pre: InstancePre<InstanceState>, entry: &EntryPoint) -> Result<Self, String> {
        let lacks = |what: &str, error: wasmtime::Error| {
            let cause = format!("{error:#}");
            format!(
                "it does not export {what} ({}); start from `neo skill new`",
                text::shorten(&cause, 400)
            )
        };
        match entry {
            EntryPoint::Run => NeuroPre::new(pre)
                .map(Self::Run)
                .map_err(|error| lacks("the `run` of neo:skill/neuro@0.1.0", error)),
            EntryPoint::Command => CommandPre::new(pre)
                .map(Self::Command)
                .map_err(|error| lacks("wasi:cli/run@0.2", error)),
            EntryPoint::Function { interface, name } => {
                let component = pre.component();
                let within = interface
                    .as_ref()
                    .and_then(|name| component.get_export_index(None, name.as_str()));
                match component.get_export(within.as_ref(), name.as_str()) {
                    Some((ComponentItem::ComponentFunc(signature), index)) => {
                        Ok(Self::Function(pre, index, signature))
                    }
                    _ => Err(format!("it does not export the function `{name}`")),
                }
            }
        }
    }

    /// Where a command writes its output.
    pub fn stdout(&self) -> Option<Logs> {
        matches!(self, Self::Command(_)).then(|| Logs::keeping(limits::OUTPUT_BYTES, None))
    }

    pub async fn call(
        &self,
        store: &mut Store<InstanceState>,
        params: &str,
        stdout: Option<&Logs>,
    ) -> Returned {
        match self {
            Self::Run(pre) => {
                let returned = pre
                    .instantiate_async(&mut *store)
                    .await?
                    .call_run(store, &params.to_owned())
                    .await?;
                Ok(returned.map_err(|failure| outcome::from_guest(&failure)))
            }
            // These two are boxed so that every call's future does not grow to hold them.
            Self::Command(pre) => Box::pin(command(pre, store, stdout)).await,
            Self::Function(pre, index, signature) => {
                Box::pin(function(pre, index, signature, store, params)).await
            }
        }
    }
}

async fn command(
    pre: &CommandPre<InstanceState>,
    store: &mut Store<InstanceState>,
    stdout: Option<&Logs>,
) -> Returned {
    let ended = pre
        .instantiate_async(&mut *store)
        .await?
        .wasi_cli_run()
        .call_run(&mut *store)
        .await;
    let succeeded = match ended {
        Ok(status) => status.is_ok(),
        Err(error) => error.downcast::<I32Exit>()?.0 == 0,
    };
    let Some(output) = stdout.and_then(Logs::take_whole) else {
        return Ok(Err(Failure::quota(format!(
            "its output is over {}",
            limits::size(limits::OUTPUT_BYTES)
        ))));
    };
    let invalid = |why: &str| Err(Failure::new(FailureKind::InvalidOutput, why));
    Ok(match String::from_utf8(output) {
        output if !succeeded => Err(outcome::from_exit(
            &output.unwrap_or_default(),
            &store.data().logs.text(),
        )),
        Ok(output) if output.trim().is_empty() => {
            invalid("it wrote nothing to stdout; print a JSON object there")
        }
        Ok(output)
            if !output
                .trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n'])
                .starts_with('{') =>
        {
            invalid(&format!(
                "its stdout starts with {:?}; print only a JSON object there, and logs to stderr",
                text::shorten(&output, 60)
            ))
        }
        Ok(output) => Ok(output),
        Err(_) => invalid("what it wrote to stdout is not UTF-8"),
    })
}

async fn function(
    pre: &InstancePre<InstanceState>,
    index: &ComponentExportIndex,
    signature: &ComponentFunc,
    store: &mut Store<InstanceState>,
    params: &str,
) -> Returned {
    let arguments =
        values::arguments(signature, &json::parse(params)?).map_err(Failure::invalid_input)?;
    let function = pre
        .instantiate_async(&mut *store)
        .await?
        .get_func(&mut *store, index);
    let function = function.ok_or_else(|| Failure::failed("its function is missing"))?;
    let mut results = vec![Val::Bool(false); signature.results().len()];
    function.call_async(store, &arguments, &mut results).await?;
    Ok(values::output(
        results.pop().zip(signature.results().next()),
    ))
}
