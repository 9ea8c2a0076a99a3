//! Connects a call to the parts that it can start, which are themselves made of calls.

use async_trait::async_trait;
use neo_policy::flow::Labels;
use neo_policy::sandbox::DraftFiles;
use neo_protocol::Failure;
use serde_json::{Value, json};

use crate::authoring::drafts;
use crate::exec::{Delegation, Extensions, RunContext, SubRunCaller, SubRunResult};
use crate::flow::OutputLabels;
use crate::{agent, authoring, jobs};

pub(crate) struct Builtins;

#[async_trait]
impl Extensions for Builtins {
    async fn run_workflow(
        &self,
        caller: SubRunCaller<'_>,
        inputs: &str,
        labels: OutputLabels,
    ) -> SubRunResult {
        authoring::run_workflow(caller, inputs, labels).await
    }

    async fn run_sub_agents(
        &self,
        caller: SubRunCaller<'_>,
        delegation: Delegation,
        labels: Labels,
    ) -> SubRunResult {
        agent::run_sub_agents(caller, delegation, labels).await
    }

    async fn try_draft(&self, run: &RunContext, draft: DraftFiles) -> Result<Value, Failure> {
        Ok(json!(drafts::try_out(run, draft).await?))
    }

    async fn load_draft(&self, run: &RunContext, name: &str) -> Result<DraftFiles, Failure> {
        drafts::load(&run.host, name).await
    }

    async fn save_draft(
        &self,
        run: &RunContext,
        node: String,
        draft: DraftFiles,
    ) -> Result<String, Failure> {
        drafts::save(run, node, draft).await
    }

    async fn propose_a_schedule(
        &self,
        run: &RunContext,
        node: String,
        request: String,
    ) -> Result<String, Failure> {
        jobs::propose_a_schedule(run, &node, &request).await
    }
}
