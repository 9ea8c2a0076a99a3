//! What a command needs of its call.

use std::path::PathBuf;
use std::sync::Arc;

use neo_outside::Pools;
use neo_policy::sandbox::{CallEnv, Services};
use neo_policy::{AccessLog, Clock, CommandSettings, Grant};
use neo_protocol::Failure;
use neo_workspace::FileSession;

use crate::state::InstanceState;

pub(super) struct CommandHost {
    pub grant: Arc<Grant>,
    pub env: Arc<CallEnv>,
    pub settings: Arc<CommandSettings>,
    pub workspace: PathBuf,
    /// The active project, or else the workspace.
    pub cwd: PathBuf,
    pub session: Arc<FileSession>,
    pub services: Option<Arc<dyn Services>>,
    pub pools: Arc<Pools>,
    pub access_log: Arc<AccessLog>,
    pub clock: Arc<Clock>,
}

impl CommandHost {
    pub fn of(state: &mut InstanceState) -> Result<Self, Failure> {
        let grant = state.capabilities.grant.clone();
        let env = state.env.clone();
        let (Some(workspace), Some(settings)) = (env.workspace.clone(), env.commands.clone())
        else {
            return Err(Failure::failed("a command needs a workspace"));
        };
        if env
            .protected
            .iter()
            .any(|path| path.starts_with(&workspace) || workspace.starts_with(path))
        {
            let refusal = Failure::denied(
                "commands cannot run where the workspace overlaps Neo's home or a skills folder",
            );
            return Err(refusal.remedy("choose another folder with --workspace"));
        }
        Ok(Self {
            cwd: workspace.join(grant.root()).components().collect(),
            session: state.session().clone(),
            services: state.capabilities.services.clone(),
            pools: state.pools.clone(),
            access_log: state.access_log.clone(),
            clock: state.clock.clone(),
            grant,
            env,
            settings,
            workspace,
        })
    }
}
