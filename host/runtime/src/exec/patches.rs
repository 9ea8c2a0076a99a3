//! A patch is proposed so that the person can decide. A planner may not decide for them.

use std::sync::atomic::{AtomicBool, Ordering};

use neo_policy::Roles;
use neo_protocol::Failure;

const ACCEPTING: [&str; 2] = ["apply", "accept"];
const ASSENT: &str = "yes ok okay lgtm looks good go ahead do it please thanks";
const NO: [&str; 8] = [
    "no", "not", "don", "dont", "never", "without", "before", "discard",
];

#[derive(Default)]
pub(crate) struct PatchGuard {
    has_a_planner: AtomicBool,
    has_proposed: AtomicBool,
}

impl PatchGuard {
    pub fn a_planner_takes_over(&self) {
        self.has_a_planner.store(true, Ordering::Relaxed);
    }

    /// Call it as each node starts. `message` is the person's.
    pub fn admit(&self, roles: &Roles, neuro: &String, message: &str) -> Result<(), Failure> {
        self.has_proposed
            .fetch_or(roles.propose_a_patch.contains(neuro), Ordering::Relaxed);
        let is_the_planners =
            roles.accept_a_patch.contains(neuro) && self.has_a_planner.load(Ordering::Relaxed);
        if is_the_planners && (self.has_proposed.load(Ordering::Relaxed) || !says_yes(message)) {
            return Err(Failure::denied(
                "only the user can accept a patch, once they have seen it",
            )
            .remedy("to accept it, say `apply patch`"));
        }
        Ok(())
    }
}

/// It asks for that in so many words, or says nothing but yes.
fn says_yes(message: &str) -> bool {
    let message = message.to_lowercase();
    let words: Vec<&str> = message
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let only_assents = !words.is_empty()
        && words
            .iter()
            .all(|word| ASSENT.split(' ').any(|yes| yes == *word));
    (has_any(&ACCEPTING) || only_assents) && !has_any(&NO) && !message.contains('?')
}
