//! The `ask` neuro.

use crate::harness::*;

#[tokio::test]
async fn it_extracts_from_each_item_at_once_with_no_tools_and_mends_the_answers() {
    let (world, model) = World::with_model([]).await;
    model.answering(|request| {
        let years = if request.to_string().contains("Ada") {
            "36"
        } else {
            "85"
        };
        Scripted::Later(Box::new(Scripted::text(
            json!({ "answer": { "age": years } }),
        )))
    });
    let schema = json!({ "$defs": { "n": { "type": "integer" } }, "properties": { "age": { "$ref": "#/$defs/n" } } });
    let params = json!({ "prompt": "How old?", "data": "{{item}}", "schema": schema });
    let running = world.run_plan(
        json!({ "a": { "neuro": "ask", "params": params, "for_each": ["Ada", "Grace"] } }),
    );
    let releasing = async {
        model.wait_for_requests(2).await;
        model.release();
    };
    let (run, ()) = tokio::join!(running, releasing);
    assert_eq!(
        run.ok().json()["outputs"]["a"]["items"],
        json!([{ "answer": { "age": 36 } }, { "answer": { "age": 85 } }])
    );
    assert!(
        model
            .requests()
            .iter()
            .all(|request| request["tools"].is_null())
    );
}

#[tokio::test]
async fn an_answer_that_does_not_fit_is_asked_for_again_and_then_fails() {
    let wrong = || Scripted::text(json!({ "answer": "purple" }));
    let script = [
        wrong(),
        Scripted::text(json!({ "answer": "red" })),
        wrong(),
        Scripted::text("red"),
        Scripted::text("Words."),
    ];
    let (world, model) = World::with_model(script).await;
    let ask = async |schema: Value| {
        world
            .call("ask", json!({ "prompt": "Which?", "schema": schema }))
            .await
    };
    assert_eq!(
        ask(json!({ "enum": ["red"] })).await,
        json!({ "answer": "red" })
    );
    assert_has(model.question(1), "does not fit its schema");
    assert_has(
        ask(json!({ "enum": ["red"] })).await,
        "the model's answer is not JSON",
    );
    assert_has(
        ask(json!({ "type": "colour" })).await,
        "`schema` cannot be used",
    );
    assert_eq!(ask(Value::Null).await, json!({ "answer": "Words." }));
}
