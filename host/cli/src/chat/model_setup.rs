//! `/setup`, which gives a new home its model.

use neo_protocol::Failure;
use neo_runtime::Runtime;

use crate::keyboard::{self, TermiosGuard};
use crate::output;

pub const OFFER: &str = "No model is set up. /setup finds a local Ollama, or takes a key.";

/// Returns whether a model was chosen.
pub async fn run(runtime: &Runtime) -> Result<bool, Failure> {
    let models = runtime.ollama_models().await;
    match &models {
        Ok(models) if models.is_empty() => {
            output::note("Ollama has no models yet; fetch one with `ollama pull NAME`.")
        }
        Ok(_) => output::line("Ollama has these models:"),
        Err(why) => output::note(&format!("There is no local model: {why}.")),
    }
    let models = models.unwrap_or_default();
    for (number, name) in (1..).zip(&models) {
        output::line(&format!("  {number}. {name}"));
    }
    let choices = if models.is_empty() {
        "Paste"
    } else {
        "Type a model's number, or paste"
    };
    let typed = {
        let _unseen = TermiosGuard::unseen_lines();
        output::prompt(&format!(
            "{choices} an Anthropic or OpenAI key. It is not shown, and Enter alone skips: "
        ));
        keyboard::next_line().await.unwrap_or_default()
    };
    output::prompt("\n");
    match typed.trim() {
        "" => return Ok(false),
        typed => match typed.parse::<usize>() {
            Ok(number) => {
                let name = number.checked_sub(1).and_then(|index| models.get(index));
                runtime.set_up_model(name.ok_or_else(|| {
                    Failure::invalid_input("no model has that number; /setup lists them")
                })?)?
            }
            Err(_) => runtime.set_up_key(typed)?,
        },
    }
    Ok(true)
}
