//! Work that runs while the person is away.

mod bridges;
mod rights;
mod times;
mod webhooks;

use crate::harness::*;

/// It is not due while any test runs, unless that has it be.
const RARELY: &str = "0 0 29 2 *";

impl World {
    async fn schedule(&self, text: &str, flags: &[&str]) -> Run {
        let command = ["schedule", "add", RARELY, text, "--yes"];
        self.neo(&[&command, flags].concat()).await.ok()
    }

    /// Returns its secret.
    async fn webhook(&self, name: &str, text: &str, flags: &[&str]) -> String {
        let command = ["webhook", "add", name, text, "--yes", "--json"];
        let added = self.neo(&[&command, flags].concat()).await.ok().json();
        added["secret"].as_str().unwrap().to_owned()
    }

    fn let_their_time_come(&self) {
        let sql = "UPDATE jobs SET due = 1 WHERE hook IS NULL";
        self.database().execute(sql, []).unwrap();
    }

    async fn poster(&self, name: &str, site: &Site) {
        let main = format!(
            "export const run = async ({{ text, path = '/' }}) => ({{ status: (await fetch('{}' + path, {{ method: 'POST', body: text }})).status }});",
            site.url
        );
        let rest = format!(
            "{}[capabilities]\npost = ['{}']",
            optional("text path"),
            site.url
        );
        self.script(name, &main, &rest);
        self.neo(&["skill", "grant", name]).await.ok();
    }
}

impl Server {
    async fn deliver(&self, name: &str, headers: &[(&str, &str)], body: &str) -> (u16, Value) {
        let mut request = self.client.post(self.at(&format!("/hooks/{name}")));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        self.send(request.body(body.to_owned())).await
    }
}

fn bodies(site: &Site) -> Vec<String> {
    let visits = site.visits().into_iter();
    visits
        .map(|visit| String::from_utf8(visit.body.to_vec()).unwrap())
        .collect()
}
