//! Follows `docs/tutorial.md` from top to bottom, as a reader would.
//!
//! In a `console` block, a line that starts with `$ ` is a command, and the lines after it must appear in
//! its output, in that order. `…` matches any text. A command must succeed, unless it ends in `# fails`.
//! Any other block is a file, whose path is on the line before it, like `` `plan.json`: ``.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::harness::*;

/// The only block that is not run. The binary under test is put on the `PATH` instead.
const INSTALL: &str = "cargo install --locked --path host/cli\n";

#[tokio::test]
async fn every_command_in_the_tutorial_prints_what_the_page_shows() {
    let page = fs::read_to_string(guests::repository().join("docs/tutorial.md")).unwrap();
    let pieces: Vec<&str> = page.split("```").collect();
    let mut reader = Reader::new();
    let mut commands = 0;
    for pair in pieces.chunks_exact(2) {
        let (language, block) = pair[1].split_once('\n').unwrap();
        match language {
            "sh" => assert_eq!(block, INSTALL, "only the install command may go untested"),
            "console" => {
                let steps = block
                    .strip_prefix("$ ")
                    .expect("a console block starts with a command");
                for step in steps.split("\n$ ") {
                    let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                    reader.run(command, shown).await;
                    commands += 1;
                }
            }
            _ => {
                let label = pair[0].lines().last().unwrap();
                let path = label
                    .strip_prefix('`')
                    .and_then(|rest| rest.strip_suffix("`:"));
                write(
                    &reader.resolve(path.expect("a file's block follows its path")),
                    block,
                );
            }
        }
    }
    assert!(commands > 0, "the page has no commands");
}

/// Someone at a shell, who starts in the repository. Their `~` is the world's root.
struct Reader {
    world: World,
    current_dir: PathBuf,
}

impl Reader {
    fn new() -> Self {
        let mut world = World::new();
        let bin = world.root.join("bin");
        fs::create_dir(&bin).unwrap();
        symlink(program(), bin.join("neo")).unwrap();
        symlink(&world.home, world.root.join(".neo")).unwrap();

        let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
        let user_home = world.root.display().to_string();
        world.env.push(("PATH", path));
        world.env.push(("HOME", user_home));
        Self {
            world,
            current_dir: guests::repository(),
        }
    }

    fn resolve(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/") {
            Some(rest) => self.world.root.join(rest),
            None => self.current_dir.join(path),
        }
    }

    async fn run(&mut self, command: &str, shown: &str) {
        // Each command has a shell of its own, so a `cd` would not last.
        if let Some(folder) = command.strip_prefix("cd ") {
            self.current_dir = self.resolve(folder);
            return;
        }
        let mut shell = self.world.prepare("sh");
        shell
            .arg("-c")
            .arg(format!("exec 2>&1\n{command}"))
            .current_dir(&self.current_dir);
        let run = Run::of(&mut shell, "").await;
        let output = run.stdout.as_str();
        assert_eq!(
            run.code != 0,
            command.ends_with("# fails"),
            "`{command}` gave {run:#?}"
        );

        let mut rest = output;
        for expected in shown.split(['\n', '…']) {
            let Some((_, after)) = rest.split_once(expected) else {
                panic!("`{command}` should print {expected:?}, but printed:\n{output}");
            };
            rest = after;
        }
    }
}
