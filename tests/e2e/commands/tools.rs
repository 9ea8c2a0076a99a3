//! The person's own tools, with no settings.

use super::git::in_a_repository;
use super::*;

/// The agent runs the tests, mends one character, runs them again and commits. Nobody is there to ask.
async fn mend_and_commit(world: &World, model: &Model, tests: &str, path: &str) {
    let run = |line: &str| Scripted::call("run_command", json!({ "command": line }));
    let (head, content) = (outside(world, "git rev-parse HEAD").await, world.read(path));
    model.then([
        run(tests),
        Scripted::call("read_file", json!({ "path": path })),
        Scripted::call(
            "edit_file",
            json!({ "path": path, "old": "a - b", "new": "a + b" }),
        ),
        run(tests),
        run("git commit -qam 'Add, and do not subtract'"),
        Scripted::text("Done."),
    ]);
    world
        .say("The tests fail. Mend that, and commit.")
        .await
        .ok();
    let results = model.results(5);
    let passed: Vec<bool> = [0, 3, 4]
        .map(|step| results[step].contains(r#""exit_code":0"#))
        .into();
    assert_eq!(passed, [false, true, true], "{results:#?}");
    let shown = outside(
        world,
        &format!("{tests} >&2; git status --short; git log -1 --format='%an: %s'"),
    )
    .await;
    assert_eq!(shown, "Zoë Doe: Add, and do not subtract\n");

    world.neo(&["undo"]).await.ok();
    assert_eq!(
        (
            outside(world, "git status --short; git rev-parse HEAD").await,
            world.read(path)
        ),
        (head, content)
    );
    assert_eq!(
        outside(world, &format!("{tests} >&2 || echo fails")).await,
        "fails\n"
    );
}

#[tokio::test]
async fn the_agent_mends_tests_and_commits_in_a_virtualenv() {
    let (world, model) = World::with_agent("", []).await;
    let files = [
        (".gitignore", ".venv\n__pycache__\n"),
        ("calc.py", "def add(a, b):\n    return a - b\n"),
        (
            "test_calc.py",
            "import unittest, calc, only_in_the_venv\nclass Add(unittest.TestCase):\n    def test(self):\n        self.assertEqual(calc.add(1, 2), 3)\n",
        ),
    ];
    let mut world = in_a_repository(world.with_an_ordinary_user(), &files).await;
    outside(&world, "python3 -m venv --without-pip .venv; cd .venv/lib/python*/site-packages; touch only_in_the_venv.py").await;
    world.env.push((
        "PATH",
        format!(
            "{}/.venv/bin:{}",
            world.workspace.display(),
            std::env::var("PATH").unwrap()
        ),
    ));
    // Python goes by whole seconds to tell whether its bytecode is out of date.
    mend_and_commit(&world, &model, "python3 -B -m unittest", "calc.py").await;
}

#[tokio::test]
async fn the_agent_mends_tests_and_commits_with_cargo() {
    let (world, model) = World::with_agent("", []).await;
    let files = [
        (".gitignore", "target\nCargo.lock\n"),
        // It is in the person's registry, since Neo itself is built with it.
        (
            "Cargo.toml",
            "[package]\nname = 'calc'\nedition = '2024'\n[lib]\ndoctest = false\n[dependencies]\nfnv = '1'\n",
        ),
        (
            "src/lib.rs",
            "pub fn add(a: i8, b: i8) -> i8 { a - b }\n#[test]\nfn adds() { assert_eq!(add(1, 2), 3); }\n",
        ),
    ];
    let world = in_a_repository(world.with_an_ordinary_user(), &files).await;
    mend_and_commit(
        &world,
        &model,
        "CARGO_TARGET_DIR=target cargo test --offline",
        "src/lib.rs",
    )
    .await;
}

#[tokio::test]
async fn a_tool_on_the_path_has_its_libraries_and_the_rest_of_the_home_is_closed() {
    let mut world = world();
    let home = world.root.join("user");
    let secrets = [
        ".ssh/id_rsa",
        ".netrc",
        ".cargo/credentials.toml",
        ".local/share/keyrings/login",
        ".cache/token",
        "letters/one",
        "kit/notes",
        "code/other/notes",
        "kit/bin/.env",
    ];
    secrets
        .iter()
        .for_each(|path| write(&home.join(path), "SECRET"));
    write(&home.join("kit/lib/word"), "hello");
    write(&home.join("apps/other/lib/word"), " again");
    for tool in ["kit/bin/greet", "apps/other/bin/again"] {
        write(
            &home.join(tool),
            "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../lib/word\"",
        );
    }
    outside(&world, "cd ../user; chmod +x kit/bin/greet apps/other/bin/again; mkdir .local/bin .cargo/bin; touch code/tool.sh; ln -s ../../code/tool.sh ../../apps/other/bin/again .local/bin").await;
    let home = home.display().to_string();
    world.env = vec![
        (
            "PATH",
            format!("{home}/kit/bin:{home}/.local/bin:{home}/.cargo/bin:{home}:/usr/bin:/bin"),
        ),
        ("CARGO_HOME", format!("{home}/.cargo")),
        ("HOME", home),
    ];
    assert_eq!(stdout(&world, "greet; again").await, "hello again");
    assert_eq!(sh(&world, "grep -rs SECRET ~").await["stdout"], "");

    // A command cannot point the next one at more of the home.
    stdout(&world, "mkdir -p .venv/bin; ln -s ~/letters/one .venv/bin/python; echo \"home = $HOME/letters/bin\" > .venv/pyvenv.cfg").await;
    assert_eq!(sh(&world, "cat .venv/bin/python").await["stdout"], "");
}

#[tokio::test]
async fn package_caches_last_for_each_workspace_and_the_persons_own_are_only_read() {
    let mut world = world();
    let home = world.root.join("user");
    write(&home.join(".cargo/registry/cache/theirs"), "theirs ");
    world.env = vec![
        ("CARGO_HOME", home.join(".cargo").display().to_string()),
        ("HOME", home.display().to_string()),
    ];
    stdout(&world, "cd; mkdir .cache/pip; echo -n 'pip ' > .cache/pip/a; echo -n new > .cargo/registry/cache/z; echo x > loose").await;
    let reading = "cd; cat .cache/pip/a .cargo/registry/cache/* loose";
    assert_eq!(sh(&world, reading).await["stdout"], "pip theirs new");
    std::fs::create_dir(world.root.join("other")).unwrap();
    let elsewhere = world
        .call_with(
            &["--workspace", "../other"],
            "run_command",
            json!({ "command": reading }),
        )
        .await;
    assert_eq!(elsewhere["stdout"], "theirs ");
    assert_eq!(
        Vec::from_iter(tree(&home).into_keys()).pop().unwrap(),
        ".cargo/registry/cache/theirs"
    );
}

#[tokio::test]
async fn shared_memory_terminals_proc_and_a_packages_certificates_work() {
    let world = world();
    world.write(
        "site-packages/certifi/cacert.pem",
        "-----BEGIN CERTIFICATE-----",
    );
    world.write(
        "site-packages/own/key.pem",
        "-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----",
    );
    let code = "import glob, multiprocessing, os, pty
if __name__ == '__main__':
    print(multiprocessing.Pool(2).map(abs, [-1, -2]), os.isatty(pty.openpty()[1]), os.path.exists('/proc/self/status'), glob.glob('*/*/*.pem'))";
    world.write("main.py", code);
    assert_eq!(
        stdout(&world, "python3 main.py").await,
        "[1, 2] True True ['site-packages/certifi/cacert.pem']\n"
    );
}
