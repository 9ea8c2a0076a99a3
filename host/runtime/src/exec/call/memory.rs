//! Remembering, forgetting and recalling. No data but the person's own words changes the memories unasked.

use std::collections::BTreeSet;
use std::sync::Arc;

use neo_policy::Mode;
use neo_policy::flow::{Labels, Source};
use neo_policy::sandbox::Transaction;
use neo_protocol::task::uninterrupted;
use neo_protocol::{Failure, limits, text};
use serde_json::{Value, json};

use super::services::CallServices;
use crate::exec::ask::propose;
use crate::exec::ranking::rank_memories;
use crate::flow::stored;
use crate::home::memories;

/// Of each kind, in one search.
const FOUND: usize = 10;

pub(super) async fn remember(call: &CallServices, text: String) -> Result<String, Failure> {
    let text = text::visible(text.trim());
    if text.is_empty() || text.len() > limits::NEW_MEMORY_BYTES {
        return Err(Failure::invalid_input(format!(
            "a memory needs a text, of {} at most; put a longer one in a file",
            limits::size(limits::NEW_MEMORY_BYTES)
        )));
    }
    let doubts = match is_a_sentence_of(&call.run.persons_words(), &text) {
        true => Doubts::default(),
        false => Doubts::of(call)?,
    };
    admit(
        call,
        "Remember, for all later conversations:",
        &text,
        &doubts,
    )
    .await?;
    // It goes into a prompt anew each time, and so do these.
    let labels = doubts.labels.without(Source::is_in_every_prompt);
    memories::add(&call.run.host.home, &text, &labels)
}

pub(super) async fn forget(call: &CallServices, name: String) -> Result<String, Failure> {
    let home = &call.run.host.home;
    let memory = &memories::named(home, &name)?;
    admit(call, "Forget:", &memory.text, &Doubts::of(call)?).await?;
    call.taint.absorb(memory.labels.clone());
    memories::remove(home, memory).map(|()| memory.text.clone())
}

pub(super) async fn recall(call: &CallServices, query: String) -> Result<Value, Failure> {
    let host = &call.run.host;
    let mut labels = Labels::default();
    let all = memories::all(&host.home);
    let mut memories = Vec::new();
    for memory in rank_memories(&all, &[&query]).into_iter().take(FOUND) {
        labels.add(&memory.labels);
        memories.push(json!({ "name": memory.name, "text": memory.text }));
    }
    let words = query.split_whitespace().take(20).map(str::to_owned);
    let mut hits = match words.collect::<Vec<_>>() {
        none if none.is_empty() => Vec::new(),
        words => host.store.search(words, 2 * FOUND as u32).await?,
    };
    let own = call.run.turn.as_ref().map(|turn| turn.log.turn);
    hits.retain(|hit| Some(hit.turn) != own);
    hits.truncate(FOUND);
    for hit in &hits {
        labels.add(stored::memory(&host.store, &hit.cid.parse()?)?.said());
        labels.private.insert(Source::History);
    }
    call.taint.absorb(labels);
    Ok(json!({ "memories": memories, "messages": hits }))
}

/// A part of a sentence may mean its opposite, and a later paragraph may be a stranger's text.
fn is_a_sentence_of(message: &str, memory: &str) -> bool {
    let plain = |text: &str| text::one_line(text).to_lowercase();
    let paragraph = message.trim().lines();
    let paragraph = Vec::from_iter(paragraph.take_while(|line| !line.trim().is_empty()));
    let paragraph = plain(&paragraph.join(" "));
    let memory = plain(memory);
    let memory = memory.trim_end_matches(['.', '!']);
    paragraph.match_indices(memory).any(|(start, _)| {
        let before = paragraph[..start].trim_end_matches(['"', '\'']);
        let after = paragraph[start + memory.len()..].trim_start_matches(['"', '\'']);
        let starts = [". ", "! ", "? ", "remember that ", "remember: ", "text="];
        let after = after.trim_start_matches(['.', '!']);
        let ends = after.is_empty()
            || paragraph[..paragraph.len() - after.len()].ends_with(['.', '!'])
                && after.starts_with(' ');
        ends && (before.is_empty() || starts.iter().any(|own| before.ends_with(own)))
    })
}

/// What, besides the person's own words, may have decided a change.
#[derive(Default)]
struct Doubts {
    labels: Labels,
    has_pasted_text: bool,
}

impl Doubts {
    fn of(call: &CallServices) -> Result<Self, Failure> {
        let all = call.taint.all();
        Ok(Self {
            labels: all.without(|source| *source == Source::Conversation),
            has_pasted_text: match &call.run.turn {
                Some(turn) => call.run.host.store.has_a_long_message(&turn.log.cid)?,
                None => false,
            },
        })
    }

    fn sources(&self) -> Vec<String> {
        let Labels {
            private, untrusted, ..
        } = &self.labels;
        let sources: BTreeSet<&Source> = private.iter().chain(untrusted).collect();
        let pasted = self
            .has_pasted_text
            .then(|| "text that was pasted or piped in".to_owned());
        let sources = sources.iter().map(ToString::to_string);
        sources.chain(pasted).collect()
    }
}

async fn admit(
    call: &CallServices,
    what: &str,
    text: &str,
    doubts: &Doubts,
) -> Result<(), Failure> {
    let policy = &call.run.policy;
    if policy.read_only || policy.mode == Mode::ReadOnly {
        return Err(Failure::denied("a read-only turn changes no memory"));
    }
    call.transaction.make_irrevocable()?;
    let sources = doubts.sources();
    if sources.is_empty() && policy.mode != Mode::Strict && !policy.is_unattended {
        return Ok(());
    }
    let mut lines = vec![what.to_owned()];
    lines.extend(text.lines().map(|line| format!("  {line}")));
    if !sources.is_empty() {
        let sources = text::some_of(&sources);
        lines.push(format!(
            "⚠ the model had read {sources}, which may have decided this"
        ));
    }
    let run = Arc::clone(&call.run);
    let id = call.site.id.clone();
    let neuro = call.neuro.manifest.name.clone();
    uninterrupted(async move { propose(&run, (&id, &neuro), "change that memory", lines).await })
        .await
}
