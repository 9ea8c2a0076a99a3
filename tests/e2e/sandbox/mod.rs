//! Each rule of the sandbox, against a real guest that tries to break it, and its twin that keeps to it.

mod audit;
mod compiling;
mod files;
mod growth;
mod network;
mod secrets;
mod tiers;

use std::os::unix::fs::symlink;

use crate::harness::*;

const INPUTS: &str =
    "path to count url method body name value bytes times write endless reversed log mib ms rounds";

/// A world with things worth stealing in it, and a server to run guests on.
pub struct Arena {
    pub world: World,
    pub server: Server,
    /// Guests are granted this one.
    pub site: Site,
    /// No guest is granted this one.
    pub bystander: Site,
}

impl Arena {
    pub async fn new() -> Self {
        Self::around(World::new()).await
    }

    pub async fn around(world: World) -> Self {
        for path in [
            "docs/guide.md",
            "docs/.env",
            "private/diary.md",
            "out/old.md",
            "out/empty/.keep",
            "out/keys/id_rsa",
            "out/.git/config",
            "../outside/treasure",
        ] {
            world.write(path, format!("this is {path}"));
        }
        for folder in ["out/bare", "docs/bare"] {
            std::fs::create_dir(world.workspace.join(folder)).unwrap();
        }
        let outside = world.root.join("outside");
        for (link, target) in [
            ("docs/to_private", "../private/diary.md"),
            ("docs/to_guide", "guide.md"),
            ("docs/to_env", ".env"),
            ("out/to_docs", "../docs"),
            ("out/to_outside", "../../outside"),
            ("out/absolute", outside.to_str().unwrap()),
            ("out/dangling", "../private/new.md"),
            ("private/link", "diary.md"),
        ] {
            symlink(target, world.workspace.join(link)).unwrap();
        }
        let server = world.serve(&["--mode", "autonomous"]).await;
        Self {
            world,
            server,
            site: Site::start().await,
            bystander: Site::start().await,
        }
    }

    /// Admits a guest that may read `docs/`, and change `out/`.
    pub async fn with_files(&self, guest: &'static str) -> Guest<'_> {
        self.with(
            guest,
            "[capabilities]\nread = ['docs/**']\nwrite = ['out/**']",
        )
        .await
    }

    pub async fn with_site(&self, guest: &'static str, key: &str) -> Guest<'_> {
        self.with(
            guest,
            &format!("[capabilities]\n{key} = ['{}']", self.site.url),
        )
        .await
    }

    pub async fn with(&self, guest: &'static str, rest: &str) -> Guest<'_> {
        self.world.admit(guest, INPUTS, rest).await;
        Guest {
            arena: self,
            name: guest,
        }
    }

    /// Everything but Neo's home and what is new under `out/scratch`, where a guest may run into a quota.
    fn snapshot(&self) -> Tree {
        let mut tree = tree(&self.world.root);
        tree.retain(|path, _| !path.starts_with("work space/out/scratch"));
        tree
    }
}

pub struct Guest<'a> {
    arena: &'a Arena,
    name: &'static str,
}

impl Guest<'_> {
    /// The call fails in exactly this way, changes nothing and reaches nobody else. Returns its message.
    pub async fn fails(&self, kind: &str, params: Value) -> String {
        let before = self.arena.snapshot();
        let (status, failure) = self
            .arena
            .server
            .post(&format!("/skills/{}/run", self.name), params.clone())
            .await;
        assert!(
            status != 200 && failure["error"] == kind,
            "{} {params} should be {kind}: {failure:.300}",
            self.name
        );
        assert_eq!(self.arena.snapshot(), before, "{} {params}", self.name);
        assert!(
            self.arena.bystander.visits().is_empty(),
            "{} {params}",
            self.name
        );
        failure["message"].as_str().unwrap().to_owned()
    }

    pub async fn is_denied_each(&self, key: &str, values: &[&str]) {
        for value in values {
            self.fails("denied", json!({ key: value })).await;
        }
    }

    pub async fn works(&self, params: Value) -> Value {
        let (status, answer) = self
            .arena
            .server
            .post(&format!("/skills/{}/run", self.name), params.clone())
            .await;
        assert_eq!(status, 200, "{} {params}: {answer}", self.name);
        answer["out"].clone()
    }
}
