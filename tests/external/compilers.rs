//! What is particular to compiled JavaScript, Go and C.

use crate::harness::*;

#[tokio::test]
async fn compiled_javascript_has_the_same_sdk_as_a_script_and_a_bad_build_replaces_nothing() {
    javascript::check_the_sdk(async |world| {
        let folder = world.home.join("skills/js_sdk");
        write(&folder.join("package.json"), "{}");
        world.neo(&["skill", "build", "js_sdk"]).await.ok();
        for (broken, expected) in [
            ("\nexport const run = ;", "main.js:2:"),
            (
                "import fs from 'node:fs'; export const run = () => fs;",
                "Node's modules do not exist here",
            ),
            ("export const other = 1;", "must `export async function run"),
            (
                "export const run = () => {};\nthrow new Error('at the top');",
                "main.js:2",
            ),
        ] {
            write(&folder.join("main.js"), broken);
            assert_has(
                world
                    .neo(&["skill", "build", "js_sdk"])
                    .await
                    .exits(1)
                    .stderr,
                expected,
            );
        }
    })
    .await;
}

#[tokio::test]
async fn a_compile_error_in_go_or_c_names_its_line_and_replaces_nothing() {
    let world = World::new();
    for (lang, file, broken) in [
        ("go", "main.go", "package main\nfunc main() { x }"),
        ("c", "main.c", "\nint main(void) { x; }"),
    ] {
        world
            .neo(&["skill", "new", lang, "--lang", lang])
            .await
            .ok();
        world.neo(&["skill", "build", lang]).await.ok();
        write(&world.home.join("skills").join(lang).join(file), broken);
        assert_has(
            world.neo(&["skill", "build", lang]).await.exits(1).stderr,
            &format!("{file}:2:"),
        );
        assert_has(
            world.neo(&["skill", "test", lang]).await.ok().stderr,
            &format!("{file} is newer than what is tested"),
        );
        assert_eq!(world.call(lang, json!({})).await["reply"], "Hello, world!");
    }
}
