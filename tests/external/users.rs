//! Another user of the machine, which takes root or sudo to become.

use crate::harness::*;

/// Prints the status of one request.
const CLIENT: &str = r#"exec 3<>/dev/tcp/127.0.0.1/$0
printf 'GET /skills HTTP/1.0\r\nHost: 127.0.0.1:%s\r\nAuthorization: Bearer %s\r\n\r\n' "$0" "$1" >&3
read -r _ status _ <&3 && echo "$status""#;

#[tokio::test]
async fn another_user_of_the_machine_needs_the_token() {
    let world = World::new();
    let server = world.serve(&[]).await;
    assert_eq!(server.get("/skills").await.0, 200);
    let (port, token) = (
        server.url.rsplit(':').next().unwrap(),
        server.token.as_deref().unwrap(),
    );
    for (token, status) in [("", "401\n"), (token, "200\n")] {
        let mut nobody = world.prepare(if rustix::process::geteuid().is_root() {
            "env"
        } else {
            "sudo"
        });
        nobody.args([
            "setpriv",
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
            "bash",
            "-c",
            CLIENT,
            port,
            token,
        ]);
        assert_eq!(
            Run::of(nobody.current_dir("/"), "").await.ok().stdout,
            status
        );
    }
}
