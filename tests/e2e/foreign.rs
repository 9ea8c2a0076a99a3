//! Components that were not written for Neo.

use std::fs;

use crate::harness::*;

fn with_kit(world: World) -> World {
    write(&world.home.join("skills/kit.wasm"), guests::wasm("foreign"));
    world
}

fn put(world: &World, name: &str, text: &str) {
    write(
        &world.home.join(format!("skills/{name}.wasm")),
        wat::parse_str(text).unwrap(),
    );
}

fn everything() -> Value {
    let point = json!({ "x": i32::MIN, "y-value": 2, "label": null });
    json!({
        "small": [255, -128, 65535, -32768], "large": [u32::MAX, u64::MAX, i64::MIN], "real": 0.1, "truth": true,
        "letter": "🌍", "bytes": [0, 255], "shapes": ["dot", { "circle": 0.1 }, { "line": [point, point] }],
        "colour": null, "style": ["bold", "italic"], "maybe": [null, { "some": null }, { "some": 7 }],
        "outcomes": [{ "ok": "fine" }, { "err": "green" }], "bare": "err",
    })
}

#[tokio::test]
async fn every_value_type_goes_there_and_back_and_ranges_are_kept() {
    let world = with_kit(World::new());
    let server = world.serve(&[]).await;
    let reflect = async |value: Value| server.call("kit_reflect", json!({ "value": value })).await;
    assert_eq!(
        reflect(everything()).await,
        json!({ "result": everything() })
    );
    for (field, unfit) in [
        ("small", json!([256, 0, 0, 0])),
        ("small", json!([0, 0, 0])),
        ("large", json!([0, -1, 0])),
        ("large", json!([0, 0, u64::MAX])),
        ("large", json!([0.5, 0, 0])),
        ("letter", json!("ab")),
        ("shapes", json!([{ "circle": 1e39 }])),
        ("shapes", json!(["circle"])),
        ("shapes", json!([{ "circle": 1, "dot": null }])),
        ("colour", json!("blue")),
        ("style", json!(["bold", "bold"])),
        ("maybe", json!([7])),
        ("unknown", json!(1)),
    ] {
        let mut value = everything();
        value[field] = unfit.clone();
        assert_eq!(
            reflect(value).await["error"],
            "invalid-input",
            "{field} = {unfit}"
        );
    }

    assert_eq!(
        server.call("kit_add-up", json!({ "first_one": "2" })).await,
        json!({ "result": 3 })
    );
    let overflow = server
        .call("kit_add-up", json!({ "first-one": 255, "second": 9 }))
        .await;
    assert_eq!(
        overflow,
        json!({ "error": "failed", "message": "it overflows" })
    );
    assert_eq!(
        server.call("kit_divide", json!({ "a": 1, "b": 0 })).await["error"],
        "invalid-output"
    );
    assert_eq!(
        server.call("kit_counters_name", json!({})).await["result"],
        "counters"
    );
    assert_eq!(
        server.chat("c", "kit_shapes_name").await["status"],
        "completed"
    );
}

#[tokio::test]
async fn maps_and_lists_of_fixed_length_do_too() {
    let world = World::new();
    let lift = |name: &str, kind: &str| {
        format!(
            r#"(func (export "{name}") (param "value" {kind}) (result {kind})
                 (canon lift (core func 0 "same") (memory (core memory 0 "memory")) (realloc (core func 0 "realloc"))))"#
        )
    };
    let module = r#"(core module $m (memory (export "memory") 1) (global $free (mut i32) (i32.const 64))
        (func (export "realloc") (param i32 i32 i32 i32) (result i32)
          (global.get $free) (global.set $free (i32.add (global.get $free) (i32.const 64))))
        (func (export "same") (param i32 i32) (result i32)
          (i32.store (i32.const 0) (local.get 0)) (i32.store (i32.const 4) (local.get 1)) (i32.const 0)))"#;
    let functions = lift("map", "(map u8 string)") + &lift("pair", "(list u32 2)");
    put(
        &world,
        "new",
        &format!("(component {module} (core instance (instantiate $m)) {functions})"),
    );
    for (name, fit, unfit) in [
        ("new_map", json!({ "7": "seven" }), json!({ "256": "" })),
        ("new_pair", json!([1, 2]), json!([1])),
    ] {
        assert_eq!(
            world.call(name, json!({ "value": fit })).await,
            json!({ "result": fit })
        );
        assert_eq!(
            world.call(name, json!({ "value": unfit })).await["error"],
            "invalid-input"
        );
    }
}

#[tokio::test]
async fn doc_comments_become_descriptions_and_listing_compiles_nothing() {
    let world = with_kit(World::with_own_cache());
    let show = async |name: &str| {
        world
            .neo(&["--json", "skill", "show", name])
            .await
            .ok()
            .json()
    };
    assert_eq!(
        show("kit_add-up").await["description"],
        "Call `add-up` of the component `kit`"
    );
    fs::copy(
        guests::repository().join("tests/guests/wit/foreign.wit"),
        world.home.join("skills/kit.wit"),
    )
    .unwrap();
    let add = show("kit_add-up").await;
    assert_eq!(add["description"], "Add two bytes");
    assert_eq!(
        add["outputs"],
        json!({ "result": { "type": "integer", "minimum": 0, "maximum": 255 } })
    );

    let reflect = show("kit_reflect").await;
    assert_eq!(reflect["description"], "Give back what it is given");
    let fields = &reflect["inputs"]["value"]["properties"];
    let point = &fields["shapes"]["items"]["anyOf"][2]["properties"]["line"]["prefixItems"][0];
    assert_eq!(
        [
            &point["description"],
            &point["properties"]["x"]["description"]
        ],
        ["A place on a plane", "Across"]
    );
    assert_eq!(fields["colour"]["description"], "red: Like blood");
    assert!(world.compiled().is_empty());
}

#[tokio::test]
async fn files_come_from_a_manifest_beside_it_and_the_last_good_version_outlives_a_bad_copy() {
    let world = World::new();
    let (folder, wasm) = (world.home.join("skills/tools"), guests::wasm("foreign"));
    write(&folder.join("downloaded.wasm"), &wasm);
    write(
        &folder.join("neuro.toml"),
        "[capabilities]\nwrite = ['out.txt']",
    );
    let save = async |path: &str| world.call("tools_save", json!({ "path": path })).await;
    assert_has(save("out.txt").await, "neo skill grant tools_save");
    assert_has(
        world.neo(&["skill", "grant", "tools"]).await.ok().stdout,
        "`tools_divide` may now",
    );
    assert_has(
        world.call("tools", json!({})).await,
        "name one of its neuros",
    );
    assert_eq!(save("other.txt").await["error"], "denied");

    write(&folder.join("downloaded.wasm"), &wasm[..wasm.len() - 9]);
    assert_has(
        world.neo(&["skill", "list"]).await.stderr,
        "downloaded.wasm is cut short",
    );
    assert_eq!(save("out.txt").await, json!({ "result": null }));
    assert_eq!(world.read("out.txt").unwrap(), "saved");
    world.neo(&["undo"]).await.ok();
    assert_eq!(world.read("out.txt"), None);
}

#[tokio::test]
async fn what_cannot_work_is_refused_by_name() {
    let world = with_kit(World::new());
    assert_has(
        world.neo(&["skill", "list"]).await.ok().stderr,
        "`kit_peek` is left out",
    );
    assert_has(
        world.call("kit_peek", json!({})).await,
        "it needs the resource `counter`",
    );
    assert!(
        !world
            .neo(&["skill", "run", "kit_shapes_name"])
            .await
            .ok()
            .stderr
            .contains("warning")
    );

    let importing = |name: &str| {
        format!(
            r#"(component (import "{name}" (instance (export "f" (func)))) (core module $m (func (export "f")))
        (core instance (instantiate $m)) (func (export "f") (canon lift (core func 0 "f"))))"#
        )
    };
    let returning = |types: String, last: usize| {
        format!(
            r#"(component {types}
                 (core module $m (memory (export "m") 1) (func (export "f") (result i32) (i32.const 0)))
                 (core instance (instantiate $m))
                 (func (export "f") (result {last}) (canon lift (core func 0 "f") (memory (core memory 0 "m")))))"#
        )
    };
    let doubling: String = (0..15)
        .map(|level| format!("(type (tuple {level} {level}))"))
        .collect();
    let huge = returning(format!("(type u8) {doubling}"), 15);
    let (name, uses) = ("a".repeat(20_000), "1 ".repeat(900));
    let wordy = returning(
        format!(r#"(type (enum "{name}")) (export "e" (type 0)) (type (tuple {uses}))"#),
        2,
    );
    for (text, expected) in [
        (
            importing("wasi:keyvalue/store@0.2.0"),
            "it imports `wasi:keyvalue/store@0.2.0`, which Neo does not offer",
        ),
        (
            importing("neo:skill/model@0.2.0"),
            "was built for `neo:skill/model@0.2.0`, but this Neo has neo:skill@0.1.0",
        ),
        (
            importing("wasi:cli/stdout@0.3.0"),
            "was built for `wasi:cli/stdout@0.3.0`",
        ),
        (
            importing("wasi:http/unheard-of@0.2.0"),
            "wasi:http/unheard-of@0.2.0",
        ),
        (huge, "over 2000 types"),
        (wordy, "schemas are over 4 MiB"),
    ] {
        put(&world, "odd", &text);
        assert_has(world.call("odd_f", json!({})).await, expected);
    }
}
