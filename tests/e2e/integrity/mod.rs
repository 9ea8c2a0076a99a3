//! Nothing is lost or wrong: calls are isolated, reports are true, and values pass unchanged.

mod isolation;
mod keeping;
mod reports;
mod serial_order;
mod values;

use crate::harness::*;

/// A world with the guest `transact`, which may fetch from the site.
async fn with_transact(site: &Site) -> World {
    let world = World::new();
    admit_transact(&world, site).await;
    world
}

async fn admit_transact(world: &World, site: &Site) {
    let rights = format!(
        "[capabilities]\nwrite = ['**']\nstore = true\nhosts = ['{}']",
        site.url
    );
    world.admit("transact", "id steps url fail", &rights).await;
    for path in ["file/a", "file/b", "file/c"] {
        world.write(path, "");
    }
    std::fs::create_dir_all(world.workspace.join("folder/a")).unwrap();
}
