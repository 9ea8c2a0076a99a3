//! What can be done with a draft without a model.

use neo_sdk::{Error, Result, Value, conversation};
use skill_shared::variable::{FILE_PATCH, FILE_PATCHES_WAIT};
use skill_shared::{host, neo};

use crate::draft::{Draft, LAST_SAVED};
use crate::reply;

const NO_CHANGE: &str = "No change to a draft is waiting.";

#[derive(serde::Deserialize)]
pub struct Load {
    neuro: String,
}

#[derive(serde::Deserialize)]
pub struct Reset {
    force: bool,
}

pub fn load(Load { neuro }: Load) -> Result<Value> {
    let loaded = Draft::named(&neuro)?;
    let earlier = Draft::open()?.filter(|open| open.name == neuro && open.files != loaded.files);
    let mut note = loaded.open_after(earlier.as_ref())?;
    note.extend(earlier.map(|_| "\n\nSay **discard** to go back to the draft that this replaced."));
    let names: Vec<String> = loaded
        .files
        .keys()
        .map(|name| format!("`{name}`"))
        .collect();
    reply(format!(
        "📂 Loaded **{neuro}** as the draft: {}. Say what to change.{note}",
        names.join(", ")
    ))
}

pub fn show() -> Result<Value> {
    match Draft::open()? {
        Some(draft) => reply(format!("Draft for **{}**\n\n{}", draft.name, draft.shown())),
        None => {
            reply("There is no draft. Describe a neuro, or open one with `load_neuro neuro=NAME`.")
        }
    }
}

pub fn keep_change() -> Result<Value> {
    let (Some(draft), Some(_)) = (Draft::open()?, Draft::earlier()?) else {
        return reply(NO_CHANGE);
    };
    Draft::set(Some(&draft), None)?;
    reply(format!(
        "✅ Patch applied to the draft for **{}**. Send `dev_save` to make it live.",
        draft.name
    ))
}

pub fn take_change_back() -> Result<Value> {
    let Some(earlier) = Draft::earlier()? else {
        return reply(NO_CHANGE);
    };
    Draft::set(Some(&earlier), None)?;
    reply(format!(
        "Discarded the change. The draft for **{}** is as it was.",
        earlier.name
    ))
}

pub fn save() -> Result<Value> {
    let Some(draft) = Draft::open()? else {
        return reply("Nothing to save.");
    };
    let (name, saved) = (&draft.name, Draft::of_saved(&draft.name).ok());
    if saved
        .as_ref()
        .is_some_and(|saved| draft.began_as.is_some() && saved.began_as != draft.began_as)
    {
        return Err(Error::failed(format!(
            "nothing was saved, because `{name}` has been edited since it was loaded; send `load_neuro neuro={name}`, and ask for the change again"
        )));
    }
    let folder = host(neo::save_neuro(&draft.listed()))?;
    Draft::set(None, None)?;
    conversation::set_variable(LAST_SAVED, &draft.name)?;
    let copy = saved.map_or(
        "",
        |_| " Its earlier source is in `replaced/`, in Neo's home.",
    );
    reply(format!(
        "✅ Saved {} file(s).\n\n**{name}** is live, from `{folder}`.{copy}",
        draft.files.len()
    ))
}

pub fn reset(Reset { force }: Reset) -> Result<Value> {
    let open = Draft::open()?;
    Draft::set(None, None)?;
    let said = open.map_or("There was no draft.".into(), |draft| {
        format!("Discarded the draft for **{}**.", draft.name)
    });
    if !force {
        return reply(said);
    }
    host(neo::variable_names(FILE_PATCH))?
        .iter()
        .try_for_each(|name| conversation::clear_variable(name))?;
    conversation::clear_variable(FILE_PATCHES_WAIT)?;
    reply(said + " No patch is waiting now.")
}
