//! Turns that outlive their process, and all that is built on the record.

mod crashes;
mod goals;
mod released_home;
mod replay;
mod resume;
mod storage;
mod tree;
mod workflows;

use crate::harness::*;

/// A script that may POST to the site, and is granted that.
async fn poster(world: &World, site: &Site) {
    let main = "export async function run({ url }) { return { text: await (await fetch(url, { method: 'POST' })).text() }; }";
    world.script(
        "poster",
        main,
        &format!("{}[capabilities]\npost = ['{}']", optional("url"), site.url),
    );
    world.neo(&["skill", "grant", "poster"]).await.ok();
}

async fn answer(server: &Server, question: &Value, allow: bool) {
    let request = server
        .client
        .post(server.at(&format!("/approvals/{}", question["id"].as_str().unwrap())));
    let (status, body) = server
        .send(
            request
                .bearer_auth(server.token.as_ref().unwrap())
                .json(&json!({ "allow": allow })),
        )
        .await;
    assert_eq!(status, 200, "{body}");
}
