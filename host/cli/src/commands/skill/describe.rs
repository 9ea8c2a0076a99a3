//! Neuros in words, for `neo skill`.

use neo_policy::Field;
use neo_protocol::text;
use neo_runtime::{Described, Installed};

use super::review;
use super::sections::{denied, one_line, section};

pub fn table(neuros: &[Described]) -> String {
    let width = neuros
        .iter()
        .map(|neuro| neuro.manifest.name.len())
        .max()
        .unwrap_or(0);
    let row = |neuro: &Described| {
        let status = match (&neuro.installed, neuro.granted) {
            (Some(Installed { signed: false, .. }), false) => "unsigned, not granted",
            (_, false) => "not granted",
            (Some(Installed { signed: true, .. }), true) => "signed",
            (Some(_), true) => "unsigned",
            (None, true) if neuro.origin == "bundled" => "bundled",
            (None, true) if neuro.manifest.capabilities.mcp.is_some() => "unsandboxed",
            (None, true) => "yours",
        };
        format!(
            "{:width$}  {status:11}  {}",
            neuro.manifest.name,
            one_line(&neuro.manifest.description, 100)
        )
    };
    neuros.iter().map(row).collect::<Vec<_>>().join("\n")
}

pub fn in_full(neuro: &Described) -> String {
    let manifest = &neuro.manifest;
    let title = [Some(&manifest.name), manifest.version.as_ref()]
        .into_iter()
        .flatten()
        .map(|part| one_line(part, 100));
    let mut parts = vec![format!(
        "{} ({})\n{}",
        title.collect::<Vec<_>>().join(" "),
        neuro.origin,
        one_line(&manifest.description, 2000)
    )];
    parts.extend(neuro.installed.as_ref().map(installed));
    parts.extend(section(
        "Inputs",
        manifest.inputs.iter().map(field).collect(),
    ));
    parts.extend(section(
        "Outputs",
        manifest.outputs.iter().flatten().map(field).collect(),
    ));
    parts.push(
        section("It asks to", rights(neuro)).unwrap_or_else(|| "It asks for no rights.".into()),
    );
    parts.extend(denied(&neuro.denied));
    parts.extend((!neuro.granted).then(|| {
        format!(
            "It will not run until you agree: neo skill grant {}",
            manifest.name
        )
    }));
    parts.extend(earlier_data(neuro));
    parts.extend(
        neuro
            .problem
            .as_ref()
            .map(|problem| format!("This is its last good version. {problem}")),
    );
    parts.join("\n\n")
}

pub fn granted(neuro: &Described) -> String {
    let name = &neuro.manifest.name;
    let rights = section(&format!("`{name}` may now"), rights(neuro));
    let rights = rights.unwrap_or_else(|| format!("`{name}` may run, with no rights."));
    [Some(rights), denied(&neuro.denied), earlier_data(neuro)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n")
}

fn earlier_data(neuro: &Described) -> Option<String> {
    let name = &neuro.manifest.name;
    let advice = format!("To give it to this one, run `neo skill grant {name} --inherit-data`.");
    neuro
        .has_earlier_data
        .then(|| format!("Other code called `{name}` left stored data behind. {advice}"))
}

fn installed(Installed { pin, was_read, .. }: &Installed) -> String {
    let unread = format!(
        "\nNobody has read its descriptions, so Neo asks about every command or POST that a model plans. To read \
         them, run `neo skill install {}` at a terminal.",
        text::shell_word(&pin.source)
    );
    format!(
        "Installed:\n{}{}",
        review::provenance(pin),
        if *was_read { "" } else { &unread }
    )
}

pub fn revoked(neuro: &Described) -> String {
    let name = &neuro.manifest.name;
    match neuro.granted {
        true => format!("`{name}` asks for no rights, so it still runs. A profile can hide it."),
        false => format!("`{name}` will not run until you agree again: neo skill grant {name}"),
    }
}

fn rights(neuro: &Described) -> Vec<String> {
    let added = neuro
        .allowed
        .iter()
        .flat_map(|allowed| allowed.describe())
        .map(|line| format!("{line} (added by you)"));
    neuro.rights.iter().cloned().chain(added).collect()
}

fn field((name, field): (&String, &Field)) -> String {
    let types: Vec<_> = field.types().iter().map(|kind| kind.name()).collect();
    let mut line = format!(
        "{name}: {}",
        if types.is_empty() {
            "any".to_owned()
        } else {
            types.join(" or ")
        }
    );
    match field.default() {
        Some(default) => line += &format!(" = {default}"),
        None if !field.required() => line += ", optional",
        None => {}
    }
    if !field.aliases().is_empty() {
        line += &format!(", also called {}", field.aliases().join(" or "));
    }
    if let Some(description) = field.schema()["description"].as_str() {
        line += &format!(" ({description})");
    }
    line
}
