//! Documents, from the workspace and from the web.

use std::io::Write;

use axum::Router;
use axum::routing::get;

use super::document;
use crate::harness::*;

#[tokio::test]
async fn each_kind_gives_its_text_by_page_or_sheet() {
    let world = World::new();
    for (name, page, text) in [
        (
            "invoice.pdf",
            Value::Null,
            "[page 1]\nInvoice 17 for Café Müller\n[page 2]\nShipping total: 40.25\n",
        ),
        ("invoice.pdf", json!(2), "Shipping total: 40.25\n"),
        (
            "letter.docx",
            Value::Null,
            "[page 1]\nQ1 & Q2\nThe refund is 12.50\n| Region | Süd |\n[page 2]\nThe end\n",
        ),
        (
            "book.xlsx",
            json!("1-9"),
            "[sheet Sales]\n\"Nuts, salted\",2026-03-01,0.3,7\n[sheet Costs]\nRent,900\n",
        ),
        ("book.xlsx", json!("costs"), "Rent,900\n"),
        (
            "talk.pptx",
            Value::Null,
            "[slide 1]\nPlan\n[slide 2]\nRisks\n\n[notes]\nSpeak slowly\n",
        ),
    ] {
        world.write(name, document(name));
        assert_eq!(
            world
                .call("read_file", json!({ "path": name, "page": page }))
                .await,
            json!({ "content": text, "pages": 2 })
        );
    }
    assert_has(
        world
            .call(
                "read_file",
                json!({ "path": "book.xlsx", "sheet": "Taxes" }),
            )
            .await,
        "it has 2: Sales, Costs",
    );
    assert_has(
        &world.call("grep", json!({ "pattern": "refund" })).await["left_out"],
        "letter.docx: a document",
    );
    for append in [false, true] {
        assert_has(
            world
                .call(
                    "write_file",
                    json!({ "path": "book.xlsx", "content": "a,1", "append": append }),
                )
                .await,
            "which text would destroy",
        );
    }
    for name in ["invoice.pdf", "letter.docx"] {
        world.write(name, &document(name)[..200]);
        assert_has(
            world.call("read_file", json!({ "path": name })).await,
            &format!("cannot read `{name}`: it is a"),
        );
    }
}

/// A PDF of one page, whose font `/F` has this CMap.
fn pdf(cmap: &str, content: &str) -> String {
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        "<</Type/Pages/Kids[3 0 R]/Count 1>>".into(),
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R\
            /Resources<</Font<</F 5 0 R>>/ColorSpace<</C[/Indexed/DeviceRGB 0<000000>]>>>>>>"
            .into(),
        format!("<</Length {}>>stream\n{content}\nendstream", content.len()),
        format!(
            "<</Type/Font/Subtype/Type0/BaseFont/Mincho/Encoding/{cmap}\
            /DescendantFonts[<</Type/Font/Subtype/CIDFontType0/FontDescriptor<<>>>>]>>"
        ),
    ];
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), String::new());
    for (index, object) in objects.iter().enumerate() {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", index + 1);
    }
    let start = file.len();
    file + &format!(
        "xref\n0 6\n0000000000 65535 f \n{table}trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n{start}\n%%EOF\n"
    )
}

#[tokio::test]
async fn a_pdf_gives_its_text_in_the_standard_east_asian_encodings_and_in_any_colour() {
    let world = World::new();
    for (cmap, first, second) in [
        ("UniJIS-UCS2-H", "67714EAC", "00410031"),
        ("90ms-RKSJ-H", "938C8B9E", "4131"),
        ("GBK-EUC-H", "967CBEA9", "4131"),
    ] {
        let content =
            format!("/C cs 0 sc BT /F 12 Tf 30 TL 50 700 Td <{first}> Tj <{second}> ' ET");
        world.write("a.pdf", pdf(cmap, &content));
        let read = world.call("read_file", json!({ "path": "a.pdf" })).await;
        let words: Vec<&str> = read["content"]
            .as_str()
            .expect(cmap)
            .split_whitespace()
            .collect();
        assert_eq!(words, ["東京", "A1"], "{cmap}");
    }
}

#[tokio::test]
async fn a_body_is_treated_by_what_it_is() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(b"<meta charset=windows-1251><p>\xcf\xee\xe3\xee\xe4\xe0")
        .unwrap();
    let (page, binary) = (gzip.finish().unwrap(), vec![7, 0, 255]);
    let routes = Router::new()
        .route(
            "/page",
            get((
                [("content-type", "text/html"), ("content-encoding", "gzip")],
                page,
            )),
        )
        .route(
            "/feed",
            get((
                [("content-type", "application/rss+xml")],
                b"<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?><a>\xe9</a>".to_vec(),
            )),
        )
        .route("/pdf", get(document("invoice.pdf")))
        .route("/bin", get(binary.clone()));
    let (world, url) = (World::new(), listen(routes).await);
    for neuro in ["http_get", "download_file"] {
        world
            .neo(&["skill", "grant", neuro, "--allow", &format!("hosts={url}")])
            .await
            .ok();
    }
    let fetch = async |path: &str| {
        world
            .call(
                "http_get",
                json!({ "url": format!("{url}/{path}"), "readable": true }),
            )
            .await
    };
    assert_eq!(fetch("page").await["body"], "Погода");
    assert_has(&fetch("feed").await["body"], "<a>é</a>");
    assert_has(&fetch("pdf").await["body"], "Shipping total");
    assert_has(fetch("bin").await, "download_file saves it");

    let save = async |path: &str| {
        world
            .call(
                "download_file",
                json!({ "url": format!("{url}/{path}"), "path": "in/file" }),
            )
            .await
    };
    assert_eq!(save("bin").await["bytes"], 3);
    assert_has(save("absent").await, "answered 404");
    assert_eq!(
        std::fs::read(world.workspace.join("in/file")).unwrap(),
        binary
    );
}

#[tokio::test]
async fn the_scenarios_of_a_follow_up_and_of_a_report_pass() {
    let world = World::new();
    for name in ["invoice.pdf", "letter.docx", "shot.png"] {
        world.write(name, document(name));
    }
    world.write(
        "south.csv",
        b"Region;Betrag\r\nS\xfcd;1.200,50\r\nS\xfcd;9,50\r\n",
    );
    let files = ["follow_up", "report"]
        .map(|name| guests::repository().join(format!("tests/scenarios/{name}.json")));
    let run = Run::of(
        world.command(&["scenario", "--workspace", "."]).args(files),
        "",
    )
    .await
    .ok();
    assert!(
        run.stdout.ends_with("5 passed, 0 failed, 0 skipped\n"),
        "{run:?}"
    );
}
