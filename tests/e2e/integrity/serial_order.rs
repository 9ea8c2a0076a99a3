//! Random read-modify-write calls from several processes, with cancels and kills.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;

use super::with_transact;
use crate::harness::*;

const OBJECTS: [&str; 7] = [
    "file/a", "file/b", "file/c", "key/a", "key/b", "folder/a", "prefix/a",
];
const PROCESSES: usize = 3;
const LIVES: usize = 6;
const CALLS_PER_LIFE: usize = 16;

/// How many records a call saw in each object.
type Counts = BTreeMap<String, usize>;

struct Call {
    id: usize,
    steps: Vec<String>,
    fails: bool,
    way: Way,
    delay: Duration,
}

#[derive(Clone, Copy)]
enum Way {
    Awaited,
    HungUpOn,
    CancelledTurn,
}

enum Told {
    Succeeded(Counts),
    Failed,
    Nothing,
}

impl Call {
    fn random(id: usize, dice: &mut Dice) -> Self {
        let mut objects = OBJECTS.to_vec();
        let steps = (0..1 + dice.below(3))
            .map(|_| {
                format!(
                    "{}{}",
                    objects.remove(dice.below(objects.len())),
                    ["!", "!", ""][dice.below(3)]
                )
            })
            .collect();
        let way = [Way::HungUpOn, Way::CancelledTurn]
            .get(dice.below(8))
            .copied()
            .unwrap_or(Way::Awaited);
        Self {
            id,
            steps,
            fails: dice.below(8) == 0,
            way,
            delay: Duration::from_millis(dice.below(150) as u64),
        }
    }

    fn writes(&self) -> BTreeSet<&str> {
        self.steps
            .iter()
            .filter_map(|step| step.strip_suffix('!'))
            .collect()
    }

    async fn send(&self, client: &reqwest::Client, url: &str) -> Told {
        let (id, steps, fails) = (self.id, self.steps.join(" "), self.fails);
        let post = |path: &str, body: Value| client.post(format!("{url}{path}")).json(&body);
        let run = post(
            "/skills/transact/run",
            json!({ "id": id, "steps": steps, "fail": fails }),
        );
        let run = match self.way {
            Way::Awaited => run,
            Way::HungUpOn => run.timeout(self.delay),
            Way::CancelledTurn => {
                let text = format!("transact id={id} steps=\"{steps}\" fail={fails}");
                // The process may be killed at any point.
                let _ = post("/chat", json!({ "cid": format!("c{id}"), "text": text }))
                    .send()
                    .await;
                tokio::time::sleep(self.delay).await;
                let _ = post(&format!("/chat/c{id}/cancel"), json!({})).send().await;
                return Told::Nothing;
            }
        };
        let Ok(answer) = async { run.send().await?.json::<Value>().await }.await else {
            return Told::Nothing;
        };
        if answer["out"].is_null() {
            assert!(
                fails
                    && answer["message"]
                        .as_str()
                        .unwrap()
                        .starts_with("it gave up"),
                "{id}: {answer}"
            );
            return Told::Failed;
        }
        assert_is_whole(&answer["out"]["records"]);
        Told::Succeeded(serde_json::from_value(answer["out"]["saw"].clone()).unwrap())
    }
}

fn assert_is_whole(records: &Value) {
    for text in records
        .as_object()
        .unwrap()
        .values()
        .map(|text| text.as_str().unwrap())
    {
        assert!(
            text.lines()
                .all(|line| serde_json::from_str::<Value>(line).is_ok()),
            "half a record in {text}"
        );
    }
}

/// One server after another, each killed while some of its calls are open.
async fn run_a_process(world: &World, index: usize) -> Vec<(Call, Told)> {
    let (mut dice, mut ended) = (Dice(index as u64 + 1), Vec::new());
    for life in 0..LIVES {
        let mut server = world.serve(&[]).await;
        let (client, url) = (&server.client, &server.url);
        let first = (index * LIVES + life) * CALLS_PER_LIFE;
        let calls = (first..first + CALLS_PER_LIFE).map(|id| Call::random(id, &mut dice));
        let mut open: FuturesUnordered<_> = calls
            .map(async |call| {
                let told = call.send(client, url).await;
                (call, told)
            })
            .collect();
        let before_the_kill = CALLS_PER_LIFE / 2 + dice.below(CALLS_PER_LIFE / 2);
        ended.extend(patiently(open.by_ref().take(before_the_kill).collect::<Vec<_>>()).await);
        server.process.kill().await.unwrap();
        ended.extend(patiently(open.collect::<Vec<_>>()).await);
    }
    ended
}

/// Runs the calls on paper. One may go next if it saw what is there now, and no other that is left saw what it
/// is about to change.
fn assert_has_a_serial_order(mut left: Vec<(&Call, Counts)>) {
    let mut counts: Counts = OBJECTS
        .iter()
        .map(|object| (object.to_string(), 0))
        .collect();
    while !left.is_empty() {
        let may_go = |(call, saw): &(&Call, Counts)| {
            let is_needed_as_it_is = |object: &&str| {
                left.iter().any(|(other, saw)| {
                    other.id != call.id && saw.get(*object) == counts.get(*object)
                })
            };
            saw.iter().all(|(object, count)| counts[object] == *count)
                && !call.writes().iter().any(is_needed_as_it_is)
        };
        let Some(next) = left.iter().position(may_go) else {
            let rest: Vec<_> = left
                .iter()
                .map(|(call, saw)| (call.id, &call.steps, saw))
                .collect();
            panic!("after {counts:?}, none of these can go next: {rest:?}");
        };
        for object in left.swap_remove(next).0.writes() {
            *counts.get_mut(object).unwrap() += 1;
        }
    }
}

#[tokio::test]
async fn some_serial_order_explains_every_file_and_stored_value() {
    let world = with_transact(&Site::start().await).await;
    let read_all = json!({ "steps": OBJECTS.join(" ") });
    world.call("transact", read_all.clone()).await;
    let calls: Vec<_> = join_all((0..PROCESSES).map(|index| run_a_process(&world, index)))
        .await
        .into_iter()
        .flatten()
        .collect();

    // It takes up the turns that were cut off.
    let server = world.serve(&[]).await;
    patiently(async {
        while world.query("SELECT count(*) FROM turns WHERE owner IS NOT NULL") != "0" {
            server.get("/tasks").await;
        }
    })
    .await;
    let end = server.call("transact", read_all).await["records"].take();
    assert_is_whole(&end);
    assert_eq!(end["file/a"], world.read("file/a").unwrap());

    let mut committed: BTreeMap<usize, (Counts, BTreeSet<&str>)> = BTreeMap::new();
    for object in OBJECTS {
        for record in end[object]
            .as_str()
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
        {
            let saw: Counts = serde_json::from_value(record["saw"].clone()).unwrap();
            let found = committed
                .entry(record["id"].as_u64().unwrap() as usize)
                .or_insert((saw.clone(), BTreeSet::new()));
            assert!(
                found.0 == saw && found.1.insert(object),
                "{record} ran twice"
            );
        }
    }
    let mut history = Vec::new();
    for (call, told) in &calls {
        let found = committed.remove(&call.id);
        if let Some((_, written)) = &found {
            assert!(
                !call.fails && *written == call.writes(),
                "{} left {written:?}",
                call.id
            );
        }
        match (told, found) {
            (Told::Succeeded(saw), None) if call.writes().is_empty() => {
                history.push((call, saw.clone()))
            }
            (Told::Succeeded(_), None) => panic!("{} succeeded, and was lost", call.id),
            (_, found) => history.extend(found.map(|(saw, _)| (call, saw))),
        }
    }
    assert!(
        history.len() > calls.len() / 4 && history.len() < calls.len(),
        "{} of {}",
        history.len(),
        calls.len()
    );
    assert_has_a_serial_order(history);
}
