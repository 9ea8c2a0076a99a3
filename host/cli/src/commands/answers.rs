//! `neo answers`.

use neo_protocol::Failure;
use neo_runtime::{Runtime, StandingAnswer};

use crate::args::{AnswersCommand, Global};
use crate::exit::Exit;

pub async fn run(
    global: &Global,
    runtime: &Runtime,
    command: Option<AnswersCommand>,
) -> Result<Exit, Failure> {
    match command {
        None | Some(AnswersCommand::List) => {
            let answers = runtime.standing_answers().await?;
            global.report(&answers, || StandingAnswer::list(&answers));
        }
        Some(AnswersCommand::Revoke { id }) => {
            let answer = runtime.revoke_answer(&id).await?;
            global.report(&answer, || answer.taken_back());
        }
    }
    Ok(Exit::Done)
}
