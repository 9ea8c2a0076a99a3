//! The answers that stand, as a person lists them and takes them back.

use std::fmt;

use neo_protocol::{Failure, text};
use neo_store::{SavedAnswer, Store};
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::keys::in_words;

#[derive(Debug, Serialize, ToSchema)]
pub struct StandingAnswer {
    pub id: String,
    pub neuro: String,
    /// The conversation that it holds in, or none if it holds in all.
    pub cid: Option<String>,
    /// What it allows, in plain words.
    pub lets: String,
}

impl StandingAnswer {
    fn of(
        SavedAnswer {
            neuro,
            origin,
            conversation,
            key,
        }: &SavedAnswer,
    ) -> Self {
        let digest = Sha256::digest(json!([neuro, origin, conversation, key]).to_string());
        Self {
            id: hex::encode(&digest[..4]),
            neuro: neuro.clone(),
            cid: Some(conversation.clone()).filter(|cid| !cid.is_empty()),
            lets: in_words(neuro, key),
        }
    }

    pub fn list(answers: &[Self]) -> String {
        if answers.is_empty() {
            return "No answer stands.".into();
        }
        answers
            .iter()
            .map(Self::to_string)
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn taken_back(&self) -> String {
        format!("Took back the answer that let {}.", self.lets)
    }
}

impl fmt::Display for StandingAnswer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cid {
            Some(cid) => write!(
                formatter,
                "{}  In {}, lets {}",
                self.id,
                text::one_line(cid),
                self.lets
            ),
            None => write!(formatter, "{}  Always lets {}", self.id, self.lets),
        }
    }
}

pub(crate) async fn list(store: &Store) -> Result<Vec<StandingAnswer>, Failure> {
    Ok(store
        .saved_answers()
        .await?
        .iter()
        .map(StandingAnswer::of)
        .collect())
}

pub(crate) async fn revoke(store: &Store, id: &str) -> Result<StandingAnswer, Failure> {
    let found = store
        .saved_answers()
        .await?
        .into_iter()
        .find(|saved| StandingAnswer::of(saved).id == id);
    let saved = found.ok_or_else(|| {
        Failure::invalid_input(format!(
            "no standing answer has the id `{}`; `neo answers` lists them",
            text::shorten(id, 40)
        ))
    })?;
    let answer = StandingAnswer::of(&saved);
    store.delete_answer(saved).await?;
    Ok(answer)
}
