//! `neo schedule` and `neo webhook`.

use neo_protocol::{Failure, TurnStatus, text};
use neo_runtime::{Job, JobKind, JobRequest, Runtime, Trigger};
use serde_json::json;

use super::approvals::how_to_answer;
use crate::args::{Global, JobArgs, JobCommand, ScheduleCommand, WebhookCommand};
use crate::exit::Exit;
use crate::{approval, keyboard, output, signals};

pub async fn schedule(
    global: &Global,
    runtime: &Runtime,
    command: ScheduleCommand,
) -> Result<Exit, Failure> {
    match command {
        ScheduleCommand::Add {
            cron,
            job,
            time_zone,
        } => {
            let trigger = Trigger::Schedule { cron, time_zone };
            let job = add(global, runtime, trigger, job, None).await?;
            global.report(&job, || {
                format!("Added schedule {}. {}", job.id, needs(&job))
            });
            Ok(Exit::Done)
        }
        ScheduleCommand::Run { id } => run_now(global, runtime, &id).await,
        ScheduleCommand::Other(command) => {
            manage(global, runtime, JobKind::Schedule, command).await
        }
    }
}

pub async fn webhook(
    global: &Global,
    runtime: &Runtime,
    command: WebhookCommand,
) -> Result<Exit, Failure> {
    match command {
        WebhookCommand::Add {
            name,
            job,
            secret_from_env,
        } => {
            let read = |variable: &String| {
                std::env::var(variable)
                    .map_err(|_| Failure::invalid_input(format!("{variable} is not set; set it")))
            };
            let secret = secret_from_env.as_ref().map(read).transpose()?;
            let mut job = add(global, runtime, Trigger::Webhook { name }, job, secret).await?;
            // The person knows one that they gave, and this output may go to a log.
            job.secret = job.secret.filter(|_| secret_from_env.is_none());
            global.report(&job, || {
                let added = format!("Added /hooks/{}. {}", job.id, needs(&job));
                match &job.secret {
                    Some(secret) => format!("{added}\nIts secret, shown only now: {secret}"),
                    None => added,
                }
            });
            Ok(Exit::Done)
        }
        WebhookCommand::Other(command) => manage(global, runtime, JobKind::Webhook, command).await,
    }
}

async fn add(
    global: &Global,
    runtime: &Runtime,
    trigger: Trigger,
    JobArgs {
        text,
        allow,
        notify,
    }: JobArgs,
    secret: Option<String>,
) -> Result<Job, Failure> {
    let request = JobRequest {
        trigger,
        text,
        allow,
        notify,
    };
    let review = runtime.review_job(request).await?;
    approval::confirm(&review.lines, "Add it?", global.yes).await?;
    runtime.add_job(review, secret).await
}

fn needs(job: &Job) -> String {
    let workspace = text::shell_word(&job.workspace);
    format!("It runs while `neo serve --workspace {workspace}` does.")
}

async fn manage(
    global: &Global,
    runtime: &Runtime,
    kind: JobKind,
    command: JobCommand,
) -> Result<Exit, Failure> {
    let show = |job: Job| global.report(&job, || job.to_string());
    match command {
        JobCommand::List => {
            let jobs = runtime.jobs(kind).await?;
            global.report(&jobs, || match jobs.is_empty() {
                true => format!("There is none. `neo {kind} add` makes one."),
                false => Vec::from_iter(jobs.iter().map(Job::to_string)).join("\n"),
            });
        }
        JobCommand::Pause { id } => show(runtime.pause_job(kind, &id, true).await?),
        JobCommand::Resume { id } => show(runtime.pause_job(kind, &id, false).await?),
        JobCommand::Remove { id } => {
            runtime.remove_job(kind, &id).await?;
            global.report(&json!({ "removed": id }), || format!("Removed {kind} {id}"));
        }
    }
    Ok(Exit::Done)
}

async fn run_now(global: &Global, runtime: &Runtime, id: &str) -> Result<Exit, Failure> {
    let stop = signals::stop_token()?;
    let mut questions = runtime.questions();
    let running = async {
        let (cid, submitted) = runtime.run_schedule(id).await?;
        let turn = submitted.turn;
        let end = stop.run_until_cancelled(submitted.wait()).await;
        Ok::<_, Failure>((cid, turn, end.ok_or_else(Failure::cancelled)?))
    };
    let telling = async {
        while let Ok(question) = questions.recv().await {
            output::note(&question.in_words(true).join("\n"));
            output::note(&how_to_answer(&question));
        }
        std::future::pending().await
    };
    let (cid, turn, end) = match keyboard::has_a_person() {
        true => approval::with_prompts(runtime, running).await,
        false => tokio::select! { ended = running => ended, never = telling => never },
    }?;
    let result = json!({ "cid": cid, "turn": turn, "status": end.status, "reply": end.reply });
    global.report(&result, || end.reply.clone());
    Ok(match end.status {
        TurnStatus::Completed => Exit::Done,
        _ => Exit::Failed,
    })
}
