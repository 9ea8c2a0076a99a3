//! `neo skill install`, `update`, `rollback` and `remove`.

use std::path::{Path, PathBuf};

use neo_protocol::{Failure, text};
use neo_runtime::{ExpectedPackage, InstallSource, Need, Review, Runtime};
use serde_json::json;

use super::review;
use crate::args::{Global, InstallArgs};
use crate::exit::Exit;
use crate::progress::Spinner;
use crate::{approval, keyboard, output};

pub async fn install(global: &Global, runtime: &Runtime, args: InstallArgs) -> Result<(), Failure> {
    let InstallArgs {
        source,
        skill: chosen,
        denials,
        digest,
        publisher,
    } = args;
    let source = source.unwrap_or_else(|| runtime.home().lock_file().display().to_string());
    let spinner = Spinner::if_slow("Fetching and checking it");
    let progress = |bytes, total| spinner.downloaded(bytes, total);
    let is_a_lock = source.ends_with(".lock") && !source.contains("://");
    for (flag, value, prefix) in [
        ("--digest", &digest, "sha256:"),
        ("--publisher", &publisher, "ed25519:"),
    ] {
        let is_hex = |hex: &str| hex.len() == 64 && hex.chars().all(|c| c.is_ascii_hexdigit());
        if value
            .as_ref()
            .is_some_and(|value| !is_hex(value.trim().to_lowercase().trim_start_matches(prefix)))
        {
            return Err(Failure::invalid_input(format!(
                "{flag} must be `{prefix}` and 64 hex digits"
            )));
        }
    }
    let is_pinned = is_a_lock || digest.is_some();
    let reviews = if !is_a_lock {
        let expected = ExpectedPackage {
            name: None,
            digest,
            publisher,
        };
        let source = InstallSource::parse(&source, Path::new(""))?;
        let (reviews, left_out) = runtime
            .review(&source, &chosen, &expected, &denials.deny, &progress)
            .await?;
        for failure in left_out {
            neo_builder::Progress::line(
                &spinner,
                &text::one_line(&format!("warning: left out: {failure}")),
            );
        }
        reviews
    } else if digest.is_some()
        || publisher.is_some()
        || !denials.deny.is_empty()
        || !chosen.is_empty()
    {
        return Err(Failure::invalid_input(
            "--deny, --digest, --publisher and --skill are for one neuro, and not for a lock file",
        ));
    } else {
        runtime
            .review_lock(&PathBuf::from(source), &progress)
            .await?
    };
    drop(spinner);

    // Installing one again is how a person comes to read what `--yes` skipped.
    let can_ask = keyboard::has_a_person() && !global.yes;
    let needs_a_yes = |review: &Review| review.need == Need::Consent || can_ask && !review.was_read;
    let is_a_change = |review: &&Review| review.need != Need::Nothing || needs_a_yes(review);
    for review in reviews.iter().filter(is_a_change) {
        review::show(review, can_ask);
    }
    // A set-up script that is run again must not agree to whatever the publisher has sent since.
    let widens = |review: &&Review| review.earlier.is_some() && review.need == Need::Consent;
    if let Some(review) = reviews
        .iter()
        .find(widens)
        .filter(|_| global.yes && !is_pinned)
    {
        return Err(Failure::denied(waits(review)));
    }
    let is_asked = reviews.iter().any(needs_a_yes) && !global.yes;
    if is_asked {
        let question = if reviews.len() == 1 {
            "Install it?"
        } else {
            "Install them?"
        };
        confirm(
            &reviews,
            question,
            "installing takes a yes; run this at a terminal, or add --yes",
        )
        .await?;
    }
    for review in reviews.iter().filter(is_a_change) {
        runtime.install(review, is_asked).await?;
    }
    prepare_python(runtime, &reviews).await;
    let said = |review: &Review| match is_a_change(&review) {
        true => format!(
            "Installed {}. See it with: neo skill show {}",
            review::title(&review.pin),
            review.pin.name
        ),
        false => format!("{} is installed already.", review::title(&review.pin)),
    };
    global.report(&reviews, || {
        listed(reviews.iter().map(said), "The lock file lists no neuros.")
    });
    Ok(())
}

/// Now, while there is a network and a person who expects to wait.
async fn prepare_python(runtime: &Runtime, reviews: &[Review]) {
    for review in reviews {
        if let Err(failure) = runtime.prepare_to_run(review).await {
            output::warning(&format!("{}: {failure}", review.pin.name));
        }
    }
}

/// One that fails or waits does not hold up the others.
pub async fn update(
    global: &Global,
    runtime: &Runtime,
    name: Option<String>,
) -> Result<Exit, Failure> {
    let mut reviews = Vec::new();
    let mut failures = Vec::new();
    let is_one = name.is_some();
    for name in name.map_or_else(|| runtime.installed(), |name| Ok(vec![name]))? {
        let updating = async {
            let spinner = Spinner::if_slow(&format!("Fetching and checking {name}"));
            let review = runtime
                .review_update(&name, &|bytes, total| spinner.downloaded(bytes, total))
                .await?;
            drop(spinner);
            replace(runtime, &review, "Update it?")
                .await
                .map(|()| review)
        };
        match updating.await {
            Ok(review) => reviews.push(review),
            Err(failure) if is_one => return Err(failure),
            Err(failure) => failures.push((name, failure)),
        }
    }
    failures
        .iter()
        .for_each(|(name, failure)| output::error(&format!("{name}: {failure}")));
    let said = |review: &Review| match review.need {
        Need::Nothing => format!("{} is up to date.", review::title(&review.pin)),
        _ if review
            .earlier
            .as_ref()
            .is_some_and(|earlier| earlier.digest == review.pin.digest) =>
        {
            format!("Restored {}.", review::title(&review.pin))
        }
        _ => format!(
            "Updated {}. To go back: neo skill rollback {}",
            review::title(&review.pin),
            review.pin.name
        ),
    };
    global.report(&reviews, || {
        listed(reviews.iter().map(said), "Nothing was updated.")
    });
    Ok(if failures.is_empty() {
        Exit::Done
    } else {
        Exit::Failed
    })
}

pub async fn roll_back(global: &Global, runtime: &Runtime, name: &str) -> Result<(), Failure> {
    let review = runtime.review_rollback(name).await?;
    replace(runtime, &review, "Roll it back?").await?;
    global.report(&review, || {
        format!(
            "Rolled back, and {} is installed. Rolling back again returns to the other.",
            review::title(&review.pin)
        )
    });
    Ok(())
}

pub async fn remove(global: &Global, runtime: &Runtime, name: &str) -> Result<(), Failure> {
    runtime.remove(name).await?;
    global.report(&json!({ "removed": name }), || {
        format!("Removed {name}, with its consent and its stored data.")
    });
    Ok(())
}

/// `--yes` is no answer here, as it would be one to whatever a publisher sends later.
async fn replace(runtime: &Runtime, review: &Review, question: &str) -> Result<(), Failure> {
    if review.need == Need::Nothing {
        return Ok(());
    }
    let is_asked =
        review.need == Need::Consent || !review.reworded.is_empty() && keyboard::has_a_person();
    review::show(review, is_asked && keyboard::has_a_person());
    if is_asked {
        confirm(std::slice::from_ref(review), question, &waits(review)).await?;
    }
    runtime.install(review, is_asked).await
}

fn waits(Review { pin, .. }: &Review) -> String {
    let source = text::shell_word(&pin.source);
    format!(
        "this version waits for a person; run this at a terminal, or agree to it with `neo skill install {source} --digest {} --yes`",
        pin.digest
    )
}

async fn confirm(reviews: &[Review], question: &str, with_nobody: &str) -> Result<(), Failure> {
    if !keyboard::has_a_person() {
        return Err(Failure::denied(with_nobody));
    }
    let has_instructions = reviews.iter().any(|review| review.instructions.is_some());
    let choices = if has_instructions {
        "[y/N, or i to read the instructions]"
    } else {
        "[y/N]"
    };
    loop {
        match approval::answer_to(&format!("{question} {choices} "))
            .await
            .as_str()
        {
            "y" | "yes" => return Ok(()),
            "i" if has_instructions => reviews.iter().for_each(review::show_instructions),
            _ => return Err(Failure::denied("you said no, so nothing was changed")),
        }
    }
}

fn listed(lines: impl Iterator<Item = String>, with_none: &str) -> String {
    lines
        .reduce(|all, line| format!("{all}\n{line}"))
        .unwrap_or_else(|| with_none.into())
}
