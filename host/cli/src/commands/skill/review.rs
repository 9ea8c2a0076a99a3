//! A stranger's neuro in words, for the person who is to agree to it.

use neo_protocol::text;
use neo_runtime::{Pin, Review, SkillReport, signed_by};

use super::sections::{denied, section};
use crate::output::{self, BOLD, GREEN, PLAIN, RED, YELLOW};

const ABOUT_THE_JAIL: &str = "In the jail a script can also read and run the tools on your PATH. To withhold that, add --deny commands.";

pub fn title(pin: &Pin) -> String {
    [Some(pin.name.as_str()), pin.version.as_deref()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
}

/// Where it is from, who signed it, and its digest.
pub fn provenance(pin: &Pin) -> String {
    let signed = pin.publisher.as_deref().map_or_else(
        || "unsigned: nothing shows who made it".into(),
        |key| signed_by(Some(key)),
    );
    // A key that is split is hard to compare.
    let is_narrow = output::has_status_line() && output::screen_size().0 <= signed.len() + 2;
    let (signed, gap) = if is_narrow {
        (signed.replace(" ed25519:", "\n    ed25519:"), "\n    ")
    } else {
        (signed, " ")
    };
    let in_git = pin
        .resolved
        .as_deref()
        .filter(|resolved| resolved.starts_with("git+"));
    let commit = in_git.and_then(|resolved| resolved.split('#').next()?.rsplit_once('@'));
    let commit = commit
        .map(|(_, commit)| format!("\n  commit {}", text::one_line(commit)))
        .unwrap_or_default();
    format!(
        "  from {}{commit}\n  {signed}\n  digest{gap}{}",
        text::one_line(&pin.source),
        text::one_line(&pin.digest)
    )
}

/// What it asks for comes last, where long descriptions cannot push it off the screen.
pub fn show(review: &Review, is_being_read: bool) {
    let say = |text: Option<String>| {
        text.iter()
            .for_each(|text| output::aside(PLAIN, &format!("{text}\n")))
    };
    // The difference is enough only for someone who has read what it differs from.
    if review.earlier.is_none() || is_being_read && !review.was_read {
        say(quoted(
            "The model will read this, as untrusted text",
            review.descriptions.iter().map(String::as_str),
        ));
    }
    if !review.reworded.is_empty() {
        output::aside(PLAIN, "What the model will read has changed:");
        for line in &review.reworded {
            output::aside(
                if line.starts_with('+') { GREEN } else { RED },
                &behind_a_bar(line),
            );
        }
        output::aside(PLAIN, "");
    }

    let replaces = review
        .earlier
        .as_ref()
        .filter(|earlier| earlier.digest != review.pin.digest);
    let replaces = replaces.map(|earlier| {
        let digest = text::shorten(&earlier.digest, 19);
        format!(
            ", new code in place of {}",
            earlier.version.as_ref().map_or_else(
                || digest.to_string(),
                |version| format!("{version} ({digest})")
            )
        )
    });
    output::aside(
        BOLD,
        &format!("{}{}", title(&review.pin), replaces.unwrap_or_default()),
    );
    output::aside(
        if review.pin.publisher.is_some() {
            PLAIN
        } else {
            YELLOW
        },
        &provenance(&review.pin),
    );
    if review.pin.publisher.is_some() {
        output::aside(
            PLAIN,
            &match (
                review
                    .earlier
                    .as_ref()
                    .is_some_and(|earlier| earlier.publisher.is_some()),
                review.same_publisher.as_slice(),
            ) {
                (true, _) => "  That is the key that it was first installed with.".into(),
                (false, []) => {
                    "  That key is new here. Compare it with the one that the publisher gives."
                        .into()
                }
                (false, others) => format!("  That key also signed {}.", text::some_of(others)),
            },
        );
    }
    review
        .notes
        .iter()
        .for_each(|note| output::aside(PLAIN, &format!("  {}", text::one_line(note))));
    let parts = [
        scripts(&review.analysis).map(|text| (PLAIN, text)),
        section("Its Python packages", review.analysis.packages_in_words())
            .map(|text| (PLAIN, text)),
        Some((
            PLAIN,
            section("It asks to", review.rights.clone())
                .unwrap_or_else(|| "It asks for no rights.".into()),
        )),
        review
            .analysis
            .scripts
            .iter()
            .any(|script| script.is_jailed)
            .then(|| (PLAIN, ABOUT_THE_JAIL.into())),
        denied(&review.denied).map(|text| (PLAIN, text)),
        section("It no longer asks to", review.asks_less.clone()).map(|text| (PLAIN, text)),
        section("New in this version, it asks to", review.asks_more.clone())
            .map(|text| (YELLOW, text)),
    ];
    parts
        .iter()
        .flatten()
        .for_each(|(style, text)| output::aside(*style, &format!("\n{text}")));
    output::aside(PLAIN, "");
}

pub fn show_instructions(review: &Review) {
    let heading = format!("The model reads this when it uses {}", review.pin.name);
    if let Some(text) = quoted(
        &heading,
        review.instructions.iter().flat_map(|text| text.lines()),
    ) {
        output::aside(PLAIN, &format!("\n{text}\n"));
    }
}

fn scripts(analysis: &SkillReport) -> Option<String> {
    section(
        if analysis.scripts.iter().any(|script| script.is_jailed) {
            "Its scripts"
        } else {
            "Its scripts, in the sandbox"
        },
        analysis.scripts.iter().map(ToString::to_string).collect(),
    )
}

fn quoted<'a>(heading: &str, lines: impl Iterator<Item = &'a str>) -> Option<String> {
    let lines: String = lines
        .map(|line| format!("\n{}", behind_a_bar(line)))
        .collect();
    (!lines.is_empty()).then(|| format!("{heading}:{lines}"))
}

/// So that a stranger's words cannot pass for Neo's, even where they wrap.
fn behind_a_bar(line: &str) -> String {
    let width = if output::has_status_line() {
        output::screen_size().0.saturating_sub(5).max(10)
    } else {
        usize::MAX / 2
    };
    let rows = crate::layout::wrap(
        &vec![(PLAIN, text::for_terminal(&line.replace(['\r', '\t'], " ")))],
        width,
    );
    rows.iter()
        .map(|row| format!("  │ {}", output::words_of(row)))
        .collect::<Vec<_>>()
        .join("\n")
}
