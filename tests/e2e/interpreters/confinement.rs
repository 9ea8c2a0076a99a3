//! A skill whose scripts try for more than they were given.

use super::{exec, install_kit};
use crate::harness::*;

const TRYING: &str = "import os, sys, pathlib, subprocess, urllib.request
def attempt(what):
    try:
        print('GOT', eval(what))
    except Exception as error:
        print('refused', type(error).__name__)
for what in sys.argv[1:]:
    attempt(what)";

#[tokio::test]
async fn a_skills_scripts_get_no_secret_file_home_or_host_and_cannot_change_themselves() {
    let (mut world, site) = (World::new(), Site::start().await);
    world.env.push(("API_KEY", "hunter2".into()));
    install_kit(&world, &[("scripts/try.py", TRYING)]).await;
    for path in [".env", "../outside.txt", ".git/config"] {
        world.write(path, "hunter2");
    }
    std::os::unix::fs::symlink("../outside.txt", world.workspace.join("link")).unwrap();
    let (before, installed) = (tree(&world.root), tree(&world.home.join("skills")));
    let outside = format!("open('{}/outside.txt').read()", world.root.display());
    let (fetch, post) = (
        format!("urllib.request.urlopen('{}')", site.url),
        format!("urllib.request.urlopen('{}', b'x')", site.url),
    );
    let attempts = [
        "open('.env').read()",
        "open('../outside.txt').read()",
        "open('link').read()",
        &outside,
        "(pathlib.Path.home() / '.ssh/id_rsa').read_text()",
        "(pathlib.Path.home() / '.bashrc').write_text('x')",
        "open('/etc/passwd').read()",
        "os.environ['API_KEY']",
        &fetch,
        &post,
        "open(__file__, 'a')",
        "open('scripts/try.py', 'w')",
        "os.remove(__file__)",
        "os.rename(__file__, '/tmp/moved')",
        "open('/skill/scripts/new.py', 'w')",
        "open('/usr/local/lib/neo/neo_start.py', 'w')",
        "open('.git/hooks-planted', 'w')",
        "os.chmod('.git/config', 0o777)",
        "subprocess.check_output(['cat', '.env'])",
        "subprocess.check_output(['git', 'status'])",
    ];
    let ran = exec(&world, &[&["scripts/try.py"], &attempts[..]].concat(), "")
        .await
        .ok();
    assert_eq!(
        ran.stdout.matches("refused").count(),
        attempts.len(),
        "{ran:?}"
    );

    let line = format!(
        "cat .env link ~/.ssh/id_rsa; curl -s {}; echo x >> scripts/try.py; rm -rf /skill/*",
        site.url
    );
    let ran = world.call("kit", json!({ "command": line })).await;
    assert_eq!(ran["stdout"], "");
    for told in [
        "may not read `.env`",
        "/home/user/.ssh/id_rsa",
        "may not send GET",
        "own files are read-only",
    ] {
        assert_has(&ran["stderr"], told);
    }
    assert!(site.visits().is_empty());
    assert_eq!(
        (tree(&world.root), tree(&world.home.join("skills"))),
        (before, installed)
    );
}

#[tokio::test]
async fn all_of_a_calls_processes_share_its_fuel_memory_and_disk() {
    let world = World::new();
    let source = super::write_kit(&world, &[("scripts/spin.py", "while True: pass")]);
    world
        .neo(&["skill", "install", &source, "--yes", "--deny", "limits"])
        .await
        .ok();
    let server = world.serve(&[]).await;
    let run = async |line: &str| {
        server
            .call(
                "kit",
                json!({ "command": format!("echo x > left; {line}") }),
            )
            .await
    };

    assert_eq!(
        run("while true; do python scripts/spin.py; done").await["error"],
        "out-of-fuel"
    );
    let hog = "import subprocess, sys; held = bytearray(120 << 20); subprocess.run([sys.executable, \"-c\", \"bytearray(120 << 20)\"])";
    assert_eq!(
        run(&format!("python -c '{hog}'")).await["error"],
        "out-of-memory"
    );
    assert!(
        tree(&world.workspace).is_empty(),
        "a call that was ended leaves nothing"
    );

    let fill = |path: &str| format!("python -c 'open(\"{path}\", \"wb\").truncate(150 << 20)'");
    let ran = run(&format!("{} && echo one && {}", fill("/tmp/a"), fill("b"))).await;
    assert_eq!(
        (&ran["stdout"], &ran["exit_code"]),
        (&json!("one\n"), &json!(1)),
        "{ran}"
    );
    assert_has(&ran["stderr"], "one call may write 256 MiB at most");

    world.write(
        "again.py",
        "import subprocess, sys; sys.exit(subprocess.call([sys.executable, 'again.py']))",
    );
    assert_has(
        &run("python again.py").await["stderr"],
        "may nest 4 processes at most",
    );
}

#[tokio::test]
async fn a_script_can_make_a_file_executable_but_cannot_share_it_with_others() {
    use std::os::unix::fs::PermissionsExt;
    let world = World::new();
    world.write("private", "");
    let path = world.workspace.join("private");
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
    let mode = || path.metadata().unwrap().permissions().mode() & 0o7777;
    world
        .call("run_shell", json!({ "command": "chmod 4777 private" }))
        .await;
    assert_eq!(mode(), 0o711);
    world.neo(&["undo"]).await.ok();
    assert_eq!(mode(), 0o600);
}
