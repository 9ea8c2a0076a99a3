//! How the time of scripts, commands, documents, skills, memories and schedules grows at ten times the size.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::harness::*;

const RUNS: usize = 3;

#[derive(Debug, Clone, Copy)]
enum Work {
    RowsInPython,
    RowsInJavaScript,
    LinesInTheShell,
    FilesFromTheShell,
    FilesFromACommand,
    EditsInAFile,
    BytesCopied,
    ParagraphsInADocument,
    FilesInASkill,
    ItemsAskedAbout,
    StepsOfTheAgent,
    Memories,
    TurnsRecalled,
    SchedulesListed,
}

const WORKS: [(Work, usize); 14] = [
    (Work::RowsInPython, 20_000),
    (Work::RowsInJavaScript, 20_000),
    (Work::LinesInTheShell, 5_000),
    (Work::FilesFromTheShell, 100),
    (Work::FilesFromACommand, 500),
    (Work::EditsInAFile, 50),
    (Work::BytesCopied, 5_000_000),
    (Work::ParagraphsInADocument, 2_000),
    (Work::FilesInASkill, 100),
    (Work::ItemsAskedAbout, 50),
    (Work::StepsOfTheAgent, 20),
    (Work::Memories, 400),
    (Work::TurnsRecalled, 500),
    (Work::SchedulesListed, 50),
];

const DOCUMENT: &str = r#"
import sys, zipfile
body = "".join(f"<w:p><w:r><w:t>Paragraph {n}</w:t></w:r></w:p>" for n in range(int(sys.stdin.read())))
with zipfile.ZipFile("a.docx", "w") as own:
    own.writestr("_rels/.rels", '<Relationships><Relationship Id="1" Type="a/officeDocument" Target="word/document.xml"/></Relationships>')
    own.writestr("word/document.xml", f'<w:document xmlns:w="w"><w:body>{body}</w:body></w:document>')
"#;

struct Bench {
    world: World,
    model: Model,
    server: Server,
    size: usize,
}

impl Bench {
    async fn new(work: Work, size: usize) -> Self {
        let (world, model) = match work {
            Work::StepsOfTheAgent => World::with_agent("[budget]\nsteps = 500", []).await,
            _ => World::with_model([]).await,
        };
        model.answering(|_| Scripted::text("Hi"));
        let server = world.serve(&[]).await;
        let bench = Self {
            world,
            model,
            server,
            size,
        };
        bench.set_up(work).await;
        bench
    }

    fn rows(&self) -> String {
        (0..self.size).map(|n| format!("row{n},{n}\n")).collect()
    }

    async fn set_up(&self, work: Work) {
        let Self { world, server, .. } = self;
        for n in 0..self.size {
            match work {
                Work::FilesInASkill => write(
                    &world.root.join(format!("kit/references/{n}.md")),
                    n.to_string().repeat(500),
                ),
                Work::StepsOfTheAgent => {
                    world.write(&n.to_string(), format!("line {n}\n").repeat(100))
                }
                Work::Memories => write(
                    &world.home.join(format!("memory/{n}.md")),
                    format!("Shelf {n} holds jars."),
                ),
                Work::TurnsRecalled => {
                    server.chat("past", &format!("echo text=jar{n}")).await;
                }
                Work::SchedulesListed => {
                    let job = json!({ "cron": "0 0 29 2 *", "text": format!("echo text=a{n}") });
                    assert_eq!(server.as_owner("POST", "/schedules", job).await.0, 200);
                }
                _ => break,
            }
        }
        match work {
            Work::BytesCopied => world.write("a", "x".repeat(self.size)),
            Work::ParagraphsInADocument => {
                let params = json!({ "code": DOCUMENT, "stdin": self.size.to_string() });
                self.call("run_python", params).await
            }
            Work::RowsInPython | Work::LinesInTheShell => world.write("a.csv", self.rows()),
            _ => {}
        }
    }

    async fn call(&self, neuro: &str, params: Value) {
        let out = self.server.call(neuro, params).await;
        assert!(
            out["error"].is_null() && out["exit_code"].as_i64().unwrap_or(0) == 0,
            "{neuro}: {out:.500}"
        );
    }

    async fn chat(&self, cid: usize, message: &str) {
        let end = self.server.chat(&cid.to_string(), message).await;
        assert_eq!(end["status"], "completed", "{end:.500}");
    }

    async fn run(&self, work: Work, run: usize) {
        let Self { world, size, .. } = self;
        let writing = format!("mkdir {run}; for n in $(seq {size}); do echo $n >{run}/$n; done");
        let writing = json!({ "command": writing });
        match work {
            Work::RowsInPython => {
                let code =
                    "import csv; print(sum(int(row[1]) for row in csv.reader(open('a.csv'))))";
                self.call("run_python", json!({ "code": code })).await
            }
            Work::RowsInJavaScript => {
                let code =
                    "input.trim().split(/\\n/).reduce((sum, row) => sum + +row.split(',')[1], 0)";
                let params = json!({ "code": code, "input": self.rows() });
                self.call("run_js", params).await
            }
            Work::LinesInTheShell => {
                let line =
                    "grep row a.csv | sed s/row// | sort | awk -F, '{n += $2} END {print n}'";
                self.call("run_shell", json!({ "command": line })).await
            }
            Work::FilesFromTheShell => self.call("run_shell", writing).await,
            Work::FilesFromACommand => self.call("run_command", writing).await,
            Work::EditsInAFile => {
                world.write("a.csv", self.rows());
                let edit = |n| json!({ "old": format!("row{n},"), "new": format!("line{n},") });
                let edits = Vec::from_iter((0..*size).map(edit));
                let params = json!({ "path": "a.csv", "edits": edits });
                self.call("edit_file", params).await
            }
            Work::BytesCopied => {
                let params = json!({ "path": "a", "to": format!("b{run}") });
                self.call("copy_file", params).await
            }
            Work::ParagraphsInADocument => {
                self.call("read_file", json!({ "path": "a.docx" })).await
            }
            Work::FilesInASkill => {
                let kit = world.root.join("kit");
                let skill = format!("---\nname: kit{run}\ndescription: A kit\n---\nGo.\n");
                write(&kit.join("SKILL.md"), skill);
                let command = ["skill", "install", kit.to_str().unwrap(), "--yes"];
                world.neo(&command).await.ok();
            }
            Work::ItemsAskedAbout => {
                let params = json!({ "prompt": "Sum it up", "data": "{{item}}" });
                let each = json!({ "neuro": "ask", "params": params, "for_each": Vec::from_iter(0..*size) });
                self.model.then([Scripted::plan(json!({ "a": each }))]);
                self.chat(run, "Ask about each").await
            }
            Work::StepsOfTheAgent => {
                let (steps, size) = (AtomicUsize::new(0), *size);
                self.model.answering(move |request| {
                    let asks_for_a_step = request["tools"].is_array();
                    match steps.fetch_add(asks_for_a_step.into(), Ordering::Relaxed) {
                        step if step < size && asks_for_a_step => {
                            Scripted::call("read_file", json!({ "path": step.to_string() }))
                        }
                        _ => Scripted::text("Done"),
                    }
                });
                self.chat(run, "Read them all").await
            }
            Work::Memories => self.chat(run, "What is on shelf 7?").await,
            Work::TurnsRecalled => self.chat(run, "recall query=jar7").await,
            Work::SchedulesListed => {
                let listed = self.server.listed("/schedules").await;
                assert_eq!(listed.as_array().unwrap().len(), *size);
            }
        }
    }
}

async fn median(work: Work, size: usize) -> Duration {
    let (bench, mut times) = (Bench::new(work, size).await, Vec::new());
    // The first may have to compile.
    bench.run(work, 0).await;
    for run in 1..=RUNS {
        let started = Instant::now();
        bench.run(work, run).await;
        times.push(started.elapsed());
    }
    times.sort();
    times[RUNS / 2]
}

pub async fn tenfold() {
    println!("\nEach kind of work at the usual size and at ten times that");
    for (work, size) in WORKS {
        let (time, longer) = (median(work, size).await, median(work, size * 10).await);
        println!(
            "  {size:>8} {:24} {time:>8.1?} to {longer:>8.1?}, {:4.1} times",
            format!("{work:?}"),
            longer.div_duration_f64(time)
        );
    }
}
