//! The import that only bundled neuros may use.

use std::sync::Arc;

use neo_policy::sandbox::{DraftFiles, InternalApi, Services};
use neo_policy::{Capability, Field};
use neo_protocol::{Failure, json};
use wasmtime::component::{HasSelf, Linker};

use self::bindings::neo::bundled::internal_api;
use crate::capabilities::Reply;
use crate::state::InstanceState;

mod bindings {
    wasmtime::component::bindgen!({
        path: ["../../wit", "../../wit/bundled"],
        world: "neo:bundled/bundled",
        imports: { default: async | trappable },
        with: { "neo:skill/types": crate::bindings::neo::skill::types },
    });
}

pub(crate) fn add_to_linker(linker: &mut Linker<InstanceState>) -> wasmtime::Result<()> {
    internal_api::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

impl InstanceState {
    fn bundled_services(&self) -> Result<Arc<dyn Services>, Failure> {
        match self.capabilities.grant.is_bundled() {
            true => self.services(),
            false => Err(Failure::denied("only bundled neuros may use neo:bundled")),
        }
    }

    /// The call's clock stops meanwhile, since Neo may be waiting for a person or for a draft's tests.
    async fn with_internal_api<T, F: Future<Output = Result<T, Failure>>>(
        &mut self,
        capability: Capability,
        work: impl FnOnce(Arc<dyn InternalApi>) -> F,
    ) -> Reply<T> {
        let services = self.bundled_services().and(self.granted(capability));
        let api = services.and_then(|services| {
            services
                .internal_api()
                .ok_or_else(|| Failure::denied("a worker has no neo:bundled"))
        });
        let result = self.clock.stopped_for(async { work(api?).await }).await;
        self.reply(result)
    }
}

impl internal_api::Host for InstanceState {
    async fn own_name(&mut self) -> Reply<String> {
        self.reply(self.bundled_services().map(|services| services.own_name()))
    }

    async fn check_json(&mut self, schema: String, text: String) -> Reply<Result<String, String>> {
        let checking = |_| {
            let schema =
                json::parse(&schema).map_err(|error| Failure::invalid_input(error.to_string()))?;
            let field = Field::foreign(&schema)
                .map_err(|why| Failure::invalid_input(format!("`schema` cannot be used: {why}")))?;
            let parsed = json::parse(&text).map_err(|error| format!("is not JSON: {error}"));
            Ok(parsed.and_then(|mut value| {
                field.coerce(&mut value);
                field.check(&value).map(|()| value.to_string())
            }))
        };
        self.reply(self.bundled_services().and_then(checking))
    }

    async fn variable_names(&mut self, prefix: String) -> Reply<Vec<String>> {
        self.with_internal_api(Capability::Conversation, |neo| async move {
            neo.variable_names(prefix).await
        })
        .await
    }

    async fn workspace(&mut self) -> Reply<String> {
        self.with_internal_api(Capability::Conversation, |neo| async move {
            Ok(neo.workspace())
        })
        .await
    }

    async fn project(&mut self) -> Reply<Option<String>> {
        self.with_internal_api(
            Capability::Conversation,
            |neo| async move { Ok(neo.project()) },
        )
        .await
    }

    async fn choose_project(&mut self, folder: Option<String>) -> Reply<()> {
        self.with_internal_api(Capability::Conversation, |neo| async move {
            neo.choose_project(folder).await
        })
        .await
    }

    async fn search_neuros(&mut self, query: String) -> Reply<String> {
        self.with_internal_api(Capability::Conversation, |neo| async move {
            Ok(neo.search_neuros(&query).to_string())
        })
        .await
    }

    async fn todos(&mut self, replacement: Option<String>) -> Reply<String> {
        self.with_internal_api(Capability::Conversation, |neo| async move {
            Ok(neo.todos(replacement).await?.to_string())
        })
        .await
    }

    async fn delegate(&mut self, tasks: Vec<String>, read_only: bool) -> Reply<()> {
        self.with_internal_api(Capability::Agents, |neo| async move {
            neo.delegate(tasks, read_only)
        })
        .await
    }

    async fn remember(&mut self, text: String) -> Reply<String> {
        self.with_internal_api(Capability::Conversation, |neo| async move {
            neo.remember(text).await
        })
        .await
    }

    async fn forget(&mut self, name: String) -> Reply<String> {
        self.with_internal_api(Capability::Conversation, |neo| async move {
            neo.forget(name).await
        })
        .await
    }

    async fn recall(&mut self, query: String) -> Reply<String> {
        self.with_internal_api(Capability::Conversation, |neo| async move {
            Ok(neo.recall(query).await?.to_string())
        })
        .await
    }

    async fn schedule(&mut self, request: String) -> Reply<String> {
        self.with_internal_api(Capability::Conversation, |neo| async move {
            neo.schedule(request).await
        })
        .await
    }

    async fn try_draft(&mut self, draft: DraftFiles) -> Reply<String> {
        self.with_internal_api(Capability::Drafts, |neo| async move {
            Ok(neo.try_draft(draft).await?.to_string())
        })
        .await
    }

    async fn load_neuro(&mut self, name: String) -> Reply<DraftFiles> {
        self.with_internal_api(Capability::Drafts, |neo| async move {
            neo.load_neuro(name).await
        })
        .await
    }

    async fn save_neuro(&mut self, draft: DraftFiles) -> Reply<String> {
        self.with_internal_api(Capability::Drafts, |neo| async move {
            neo.save_neuro(draft).await
        })
        .await
    }
}
