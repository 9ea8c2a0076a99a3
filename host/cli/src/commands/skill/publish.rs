//! `neo skill publish` and `neo skill key`.

use std::path::Path;

use neo_protocol::{Failure, text};
use neo_runtime::{InstallSource, Key, Runtime};
use serde_json::json;

use super::{authoring, review};
use crate::args::{Global, PublishArgs};
use crate::output;
use crate::progress::Spinner;

pub async fn publish(global: &Global, runtime: &Runtime, args: PublishArgs) -> Result<(), Failure> {
    let is_there = args.folder.join("SKILL.md").exists();
    let folder = authoring::folder(
        runtime,
        &if is_there {
            Path::new(".").join(&args.folder)
        } else {
            args.folder
        },
    )?;
    let target = InstallSource::parse(&args.target, Path::new(""))?;
    if let Some(file) = neo_builder::changed_since_build(&folder) {
        return Err(Failure::invalid_input(format!(
            "{} is newer than what would be published; run `neo skill build` first",
            file.display()
        )));
    }
    let key = match &args.key {
        _ if args.unsigned => None,
        Some(file) => Some(Key::open(file, false).map_err(Failure::invalid_input)?),
        None => Some(own_key(runtime)?),
    };
    let spinner = Spinner::if_slow("Publishing");
    let pin = runtime.publish(&folder, &target, key.as_ref()).await?;
    drop(spinner);
    global.report(&pin, || {
        let publisher = pin
            .publisher
            .as_ref()
            .map(|key| format!(" --publisher {key}"))
            .unwrap_or_default();
        let command = format!(
            "neo skill install {}{publisher}",
            text::shell_word(&pin.source)
        );
        format!(
            "Published {}\n{}\nOthers install it with:\n  {command}",
            review::title(&pin),
            review::provenance(&pin)
        )
    });
    Ok(())
}

pub fn show_key(global: &Global, runtime: &Runtime) -> Result<(), Failure> {
    let publisher = own_key(runtime)?.publisher();
    global.report(&json!({ "publisher": publisher }), || publisher.clone());
    Ok(())
}

fn own_key(runtime: &Runtime) -> Result<Key, Failure> {
    let file = runtime.home().publisher_key();
    let is_new = !file.exists();
    let key = Key::open(&file, true).map_err(Failure::failed)?;
    if is_new {
        output::note(&format!(
            "Made your signing key, {}. Keep a copy: an update with another key is refused.",
            file.display()
        ));
    }
    Ok(key)
}
