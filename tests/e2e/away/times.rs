//! When a schedule runs, on a clock that the test sets.

use neo_runtime::{JobKind, JobRequest, Runtime, Trigger};

use super::bodies;
use crate::harness::*;

async fn add(runtime: &Runtime, cron: &str, text: &str) {
    let request = JobRequest {
        trigger: Trigger::Schedule {
            cron: cron.into(),
            time_zone: Some("Europe/Oslo".into()),
        },
        text: text.into(),
        allow: Vec::new(),
        notify: None,
    };
    let review = runtime.review_job(request).await.unwrap();
    runtime.add_job(review, None).await.unwrap();
}

/// How many runs start at this time, in UTC. It waits for them.
async fn at(runtime: &Runtime, minute: &str) -> usize {
    let now = humantime::parse_rfc3339(&format!("{minute}:00Z")).unwrap();
    let started = runtime.start_due_schedules(now).await.unwrap();
    let count = started.len();
    for run in started {
        let end = run.wait().await;
        assert_eq!(json!(end.status), "completed", "{}", end.reply);
    }
    count
}

async fn runs(cron: &str, expected: &[(&str, usize)]) {
    let world = World::new();
    let runtime = world.embed().await;
    add(&runtime, cron, "echo text=tick").await;
    for (minute, count) in expected {
        assert_eq!(at(&runtime, minute).await, *count, "{cron} at {minute}");
    }
}

#[tokio::test]
async fn a_daily_run_comes_at_its_local_time_and_one_that_was_missed_runs_once() {
    let expected = [
        // Years of them have been missed by this Thursday.
        ("2060-01-01T12:00", 1),
        ("2060-01-01T12:01", 0),
        ("2060-01-02T06:59", 0),
        ("2060-01-02T07:00", 1),
        ("2060-01-02T07:01", 0),
        ("2060-01-03T07:00", 0),
        ("2060-01-04T07:00", 0),
        ("2060-01-05T07:00", 1),
    ];
    runs("0 8 * * 1-5", &expected).await;
}

#[tokio::test]
async fn a_time_that_the_clocks_skip_or_repeat_runs_once() {
    let spring = [
        ("2060-03-27T01:30", 1),
        ("2060-03-28T00:59", 0),
        ("2060-03-28T01:00", 1),
        ("2060-03-28T01:30", 0),
        ("2060-03-29T00:29", 0),
        ("2060-03-29T00:30", 1),
    ];
    let autumn = [
        ("2060-10-30T00:30", 1),
        ("2060-10-31T00:29", 0),
        ("2060-10-31T00:30", 1),
        ("2060-10-31T01:30", 0),
        ("2060-11-01T00:30", 0),
        ("2060-11-01T01:30", 1),
    ];
    runs("30 2 * * *", &[spring, autumn].concat()).await;
    let hourly = ["2060-10-31T00:00", "2060-10-31T01:00", "2060-10-31T02:00"];
    runs("0 * * * *", &hourly.map(|minute| (minute, 1))).await;
}

#[tokio::test]
async fn a_clock_that_is_put_back_repeats_nothing_and_one_that_was_wrong_stops_nothing() {
    let expected = [
        ("2060-01-01T07:00", 1),
        ("2060-01-01T06:59", 0),
        ("2060-01-01T07:00", 0),
        ("2090-01-01T07:00", 1),
        ("2060-01-01T09:00", 0),
        ("2060-01-02T07:00", 1),
    ];
    runs("0 8 * * *", &expected).await;
}

#[tokio::test]
async fn two_runtimes_start_each_run_once_and_a_paused_schedule_none() {
    let world = World::new();
    let (one, other) = (world.embed().await, world.embed().await);
    add(
        &one,
        "0 8 * * *",
        "write_file path=log content=x append=true",
    )
    .await;
    for day in 10..30 {
        let minute = format!("2060-01-{day}T07:00");
        let (first, second) = tokio::join!(at(&one, &minute), at(&other, &minute));
        assert_eq!(first + second, 1);
    }
    assert_eq!(world.read("log").unwrap().len(), 20);
    other.pause_job(JobKind::Schedule, "1", true).await.unwrap();
    assert_eq!(at(&one, "2061-01-01T07:00").await, 0);
    other
        .pause_job(JobKind::Schedule, "1", false)
        .await
        .unwrap();
    assert_eq!(at(&one, "2061-01-01T07:00").await, 1);
}

#[tokio::test]
async fn a_run_never_starts_over_itself() {
    let (world, site) = (World::new(), Site::start().await);
    world.allow_site("http_get", &site).await;
    let runtime = world.embed().await;
    add(
        &runtime,
        "* * * * *",
        &format!("http_get url={}", site.at("/gate")),
    )
    .await;
    let meanwhile = async {
        site.wait_for_visits(1).await;
        assert_eq!(at(&runtime, "2060-01-01T07:01").await, 0);
        let by_hand = world.neo(&["schedule", "run", "1"]).await.exits(1);
        assert_has(by_hand.stderr, "has not ended");
        site.open_gate();
    };
    assert_eq!(
        tokio::join!(at(&runtime, "2060-01-01T07:00"), meanwhile).0,
        1
    );
    assert_eq!(at(&runtime, "2060-01-01T07:05").await, 1);
    assert_eq!(site.visits().len(), 2);
}

#[tokio::test]
async fn the_second_server_finishes_a_workflow_whose_server_died_with_no_model_and_no_second_post()
{
    let ((world, model), site) = (World::with_model([]).await, Site::start().await);
    world.poster("poster", &site).await;
    world.allow_site("http_get", &site).await;
    let nodes = json!({
        "post": node("poster", json!({ "text": "{{inputs.text}}" })),
        "wait": { "neuro": "http_get", "params": { "url": site.at("/gate?open") }, "after": ["post"] },
        "save": node("write_file", json!({ "path": "{{inputs.text}}.txt", "content": "{{wait.body}}" })),
    });
    world.workflow("report", nodes).await;
    let shown = world
        .schedule("report text=daily", &["--allow", "write=*.txt"])
        .await;
    assert_has(
        shown.stderr,
        &format!("send anything to {}, through poster", site.url),
    );
    world.let_their_time_come();
    let mut first = world.serve(&[]).await;
    site.wait_for_visits(2).await;
    let second = world.serve(&[]).await;
    first.process.kill().await.unwrap();
    // No reader follows the conversation yet, so only the schedules' own look can take it over.
    site.wait_for_visits(3).await;
    site.open_gate();
    let events = second
        .events("schedule-1", "")
        .await
        .until("task.done")
        .await;
    assert_eq!(status(&events), "completed");
    assert_eq!(bodies(&site), ["daily", "", ""]);
    assert_eq!(world.query("SELECT count(*) FROM turns"), "1");
    assert_eq!(world.read("daily.txt").unwrap(), "open");
    assert!(model.requests().is_empty());
    world.neo(&["undo"]).await.ok();
    assert_eq!(world.read("daily.txt"), None);
}
