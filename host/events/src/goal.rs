//! A conversation's one active goal, with its milestones and the evidence that would show it is met.

use std::fmt;

use neo_protocol::{Failure, TurnId, limits, text};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const FORMS: &str = "`/goal TEXT`, or `/goal` with `milestone TEXT`, `evidence TEXT`, `check M1 [NOTE]`, `uncheck E1`, `done` or `clear`";

/// It is a stored format: add only optional keys.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Goal {
    /// The turn that set it, which later turns link to.
    pub turn: TurnId,
    pub text: String,
    pub milestones: Vec<Point>,
    pub evidence: Vec<Point>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Point {
    pub text: String,
    pub done: bool,
    pub note: Option<String>,
}

fn within(text: &str, chars: usize) -> Result<String, Failure> {
    match text.chars().count() {
        0 => Err(Failure::invalid_input(format!("write it as {FORMS}"))),
        count if count > chars => Err(Failure::invalid_input(format!(
            "that is over {chars} characters; say it more briefly"
        ))),
        _ => Ok(text::one_line(text)),
    }
}

impl Goal {
    /// Carries out what follows `/goal`, and returns the reply.
    pub fn command(
        active: &mut Option<Self>,
        words: &str,
        turn: TurnId,
    ) -> Result<String, Failure> {
        let (verb, rest) = words
            .split_once(char::is_whitespace)
            .map_or((words, ""), |(verb, rest)| (verb, rest.trim()));
        let mut told = String::new();
        match (verb.to_lowercase().as_str(), rest, active.as_mut()) {
            ("" | "show", "", None) => return Ok("There is no goal. `/goal TEXT` sets one.".into()),
            ("" | "show", "", Some(_)) => {}
            ("milestone" | "evidence" | "check" | "uncheck", _, None)
            | ("done" | "clear", "" | "--force", None) => {
                return Err(Failure::invalid_input(
                    "there is no goal; set one with `/goal TEXT`, or with `/goal set TEXT` if it starts with that word",
                ));
            }
            (kind @ ("milestone" | "evidence"), _, Some(goal)) => {
                let list = if kind == "milestone" {
                    &mut goal.milestones
                } else {
                    &mut goal.evidence
                };
                if list.len() >= limits::GOAL_ITEMS {
                    return Err(Failure::quota(format!(
                        "a goal has {} of those at most",
                        limits::GOAL_ITEMS
                    )));
                }
                list.push(Point {
                    text: within(rest, limits::GOAL_ITEM_CHARS)?,
                    done: false,
                    note: None,
                });
            }
            (verb @ ("check" | "uncheck"), _, Some(goal)) => {
                let (label, note) = rest.split_once(char::is_whitespace).unzip();
                let note = note
                    .map(|note| within(note.trim(), limits::GOAL_ITEM_CHARS))
                    .transpose()?;
                let point = goal.point(label.unwrap_or(rest))?;
                (point.done, point.note) = (verb == "check", note);
            }
            ("done", "", Some(goal)) if goal.points().any(|(_, point)| !point.done) => {
                let open: Vec<String> = goal
                    .points()
                    .filter(|(_, point)| !point.done)
                    .map(|(label, _)| label)
                    .collect();
                return Err(Failure::failed(format!(
                    "still open: {}; check each with `/goal check`, or add --force",
                    text::some_of(&open)
                )));
            }
            (verb @ ("done" | "clear"), "" | "--force", Some(goal)) => {
                let told = format!(
                    "{}\n{}",
                    if verb == "done" {
                        "The goal is met."
                    } else {
                        "The goal is dropped."
                    },
                    text::fenced(&goal.to_string(), "")
                );
                *active = None;
                return Ok(told);
            }
            ("done" | "clear", ..) | ("help", "", _) => {
                return Err(Failure::invalid_input(format!("write it as {FORMS}")));
            }
            (verb, _, earlier) => {
                let text = within(if verb == "set" { rest } else { words }, limits::GOAL_CHARS)?;
                told.extend(
                    earlier
                        .map(|_| "That replaces the earlier goal, which `/rewind` brings back.\n"),
                );
                *active = Some(Self {
                    turn,
                    text,
                    milestones: Vec::new(),
                    evidence: Vec::new(),
                });
            }
        }
        Ok(told
            + &text::fenced(
                &active.as_ref().map(Self::to_string).unwrap_or_default(),
                "",
            ))
    }

    fn points(&self) -> impl Iterator<Item = (String, &Point)> {
        let lists = [('M', &self.milestones), ('E', &self.evidence)].into_iter();
        lists.flat_map(|(letter, list)| {
            (1..)
                .zip(list)
                .map(move |(number, point)| (format!("{letter}{number}"), point))
        })
    }

    fn point(&mut self, label: &str) -> Result<&mut Point, Failure> {
        let place = self
            .points()
            .position(|(known, _)| known.eq_ignore_ascii_case(label));
        let found = place.and_then(|place| {
            self.milestones
                .iter_mut()
                .chain(&mut self.evidence)
                .nth(place)
        });
        found.ok_or_else(|| {
            Failure::invalid_input(format!(
                "the goal has no `{label}`; `/goal` shows the labels, such as M1 and E1"
            ))
        })
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Goal: {}", self.text)?;
        for (label, Point { text, done, note }) in self.points() {
            match label.as_str() {
                "M1" => write!(formatter, "\nMilestones")?,
                "E1" => write!(formatter, "\nEvidence that it is met")?,
                _ => {}
            }
            let note = note
                .as_ref()
                .map(|note| format!(" ({note})"))
                .unwrap_or_default();
            write!(
                formatter,
                "\n  [{}] {label} {text}{note}",
                if *done { 'x' } else { ' ' }
            )?;
        }
        Ok(())
    }
}
