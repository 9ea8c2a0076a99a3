//! A command's limits, and its end.

use super::*;

#[tokio::test]
async fn memory_processes_and_disk_are_limited_and_its_changes_are_then_dropped() {
    let world = world();
    world.configure("command_memory = '200MiB'\ncommand_disk = '50MiB'");
    let holding =
        |making: &str| format!("python3 -c 'import os, time; {making}; time.sleep(3000)'");
    for (line, limit) in [
        (holding("held = b\"x\" * (300 << 20)"), "200 MiB of memory"),
        (
            holding(
                "os.write(os.memfd_create(\"x\"), bytes(120 << 20)); os.write(os.memfd_create(\"y\"), bytes(120 << 20))",
            ),
            "200 MiB of memory",
        ),
        (
            "head -c 300M /dev/zero > /dev/shm/x; sleep 3000".into(),
            "200 MiB of memory",
        ),
        ("yes > big".into(), "write 50 MiB"),
        ("exec > /tmp/big; rm /tmp/big; yes".into(), "write 50 MiB"),
        (
            "for i in $(seq 1100); do sleep 3000 & done; wait".into(),
            "1024 processes",
        ),
    ] {
        assert_has(sh(&world, &format!("echo x > made; {line}")).await, limit);
        assert_eq!(tree(&world.workspace), Tree::new(), "{line}");
    }
    // What a fork shares counts once.
    let forking =
        "python3 -c 'import os, time; held = b\"x\" * (120 << 20); os.fork(); time.sleep(0.3)'";
    stdout(&world, forking).await;
}

#[tokio::test]
async fn nothing_outlives_it_whether_it_ends_is_stopped_or_neo_is_killed() {
    use rustix::process::Signal;
    for (number, ending) in [None, Some(Signal::INT), Some(Signal::KILL)]
        .into_iter()
        .enumerate()
    {
        let world = world();
        let ((site, waiting), mark) = (
            gate(&world).await,
            format!("{}{number}", std::process::id()),
        );
        // The daemon tells that it has started.
        let line = format!(
            "echo x > made; read < <(setsid sh -c 'echo; sleep 3000; :' {mark} &); {waiting}"
        );
        let neo = world
            .command(&["skill", "run", "run_command", &format!("command={line}")])
            .spawn()
            .unwrap();
        site.wait_for_visits(1).await;
        let daemons = processes_with(&mark);
        ending.map_or_else(|| site.open_gate(), |ending| signal(&neo, ending));
        patiently(neo.wait_with_output()).await.unwrap();
        have_ended(daemons).await;
        assert_eq!(world.read("made").is_some(), ending.is_none());
    }
}
