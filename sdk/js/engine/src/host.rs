//! The native functions under `neo.js` and `web/`. `host.d.ts` gives their types.

use std::fs;
use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use boa_engine::object::ObjectInitializer;
use boa_engine::{
    Context, JsArgs, JsObject, JsResult, JsString, JsValue, NativeFunction, js_error,
};
use neo_sdk::bindings::neo::skill::{assets, conversation, model, store};
use neo_sdk::commands::Command;
use neo_sdk::{Error, ErrorKind, Value, http, json};
use url::{Url, quirks};

use crate::values::{IntoScript, bytes, text, typed};
use crate::{errors, events};

/// An object of functions. Each argument names the function that reads it.
macro_rules! functions {
    ($context:ident; $($name:ident($($argument:ident: $read:expr),*) $body:block)*) => {{
        let mut object = ObjectInitializer::new($context);
        $(object.function(
            NativeFunction::from_fn_ptr(|_, _arguments, $context| {
                let mut _position = 0..;
                $(let $argument = $read(_arguments, _position.next().unwrap_or(0), $context)?;)*
                $body.into_script($context)
            }),
            JsString::from(stringify!($name)),
            0,
        );)*
        object.build()
    }};
}

pub fn capabilities(context: &mut Context) -> JsObject {
    functions! { context;
        prompt() { assets::prompt() }

        readFile(path: text) { fs::read(&path).map_err(about(&path)) }
        writeFile(path: text, content: bytes, append: typed::<bool>) {
            let file = fs::File::options().create(true).write(true).truncate(!append).open(&path);
            file.and_then(|file| write_at_end(&file, &content)).map_err(about(&path))
        }
        listFolder(path: text) {
            let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
            fs::read_dir(&path).and_then(|entries| entries.map(name).collect::<io::Result<Value>>()).map_err(about(&path))
        }
        stat(path: text) {
            match fs::metadata(&path) {
                Ok(found) => Ok(Some(json!({ "isFolder": found.is_dir(), "size": found.len() }))),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(error) => Err(about(&path)(error)),
            }
        }
        makeFolder(path: text) { fs::create_dir(&path).map_err(about(&path)) }
        removeFile(path: text) { fs::remove_file(&path).map_err(about(&path)) }
        removeFolder(path: text) { fs::remove_dir(&path).map_err(about(&path)) }
        rename(from: text, to: text) { fs::rename(&from, to).map_err(about(&from)) }

        ask(request: typed::<Question>, on_text: function) { ask(request, &on_text, context)? }

        storeGet(key: text) { host(store::get(&key)).map(|value| value.map(|json| lossy(&json))) }
        storeSet(key: text, json: bytes) { host(store::set(&key, &json)) }
        storeDelete(key: text) { host(store::delete(&key)) }
        storeKeys(prefix: text) { host(store::keys(&prefix)).map(Value::from) }

        history(limit: typed::<u32>) {
            let message = |message: conversation::Message| {
                let sender = if message.sender == conversation::Sender::User { "user" } else { "assistant" };
                json!({ "sender": sender, "text": message.text })
            };
            host(conversation::history(limit)).map(|all| all.into_iter().map(message).collect::<Value>())
        }
        goal() { host(conversation::goal()) }
        results() { host(conversation::results()) }
        catalogue() { host(conversation::catalogue()) }
        getVariable(name: text) { host(conversation::get_variable(&name)) }
        setVariable(name: text, json: typed::<Option<String>>) { host(conversation::set_variable(&name, json.as_deref())) }
        streamReply(piece: text) { host(conversation::stream_reply(&piece)) }

        runCommand(argv: typed::<Vec<String>>, stdin: bytes, timeout: typed::<Option<u32>>) {
            let mut command = Command::new(argv).stdin(stdin);
            if let Some(milliseconds) = timeout {
                command = command.timeout(Duration::from_millis(milliseconds.into()));
            }
            command.run().map(|ran| json!({
                "exitCode": ran.exit_code, "stdout": lossy(&ran.stdout), "stderr": lossy(&ran.stderr),
                "truncated": ran.truncated,
            }))
        }
    }
}

pub fn platform(context: &mut Context) -> JsObject {
    functions! { context;
        startTimer(milliseconds: typed::<f64>, callback: function) { json!(events::start_timer(milliseconds, callback)) }
        startRequest(method: text, url: text, headers: typed::<Vec<(String, String)>>, body: bytes, callback: function) {
            let request = http::Request::new(&method, &url).body(body);
            let request = headers.iter().fold(request, |request, (name, value)| request.header(name, value));
            request.start().map(|pending| json!(events::await_response(pending, callback)))
        }
        cancel(id: typed::<u32>) { events::cancel(id) }
        now() { json!(wasip2::clocks::monotonic_clock::now() as f64 / 1e6) }
        log(words: text) { eprint!("{words}") }
        dateConstructor() { JsValue::from(context.intrinsics().constructors().date().constructor()) }
        checkLocale(locale: text, options: typed::<Vec<String>>, known: typed::<Vec<String>>) {
            let is_english = ["undefined", "", "default", "en", "en-US"].contains(&locale.as_str());
            if let Some(other) = options.iter().find(|option| !known.contains(option)).or((!is_english).then_some(&locale)) {
                return Err(js_error!(RangeError: "`{}` is not supported here, where there is only plain en-US", other));
            }
        }
        randomBytes(count: typed::<u64>) { wasip2::random::random::get_random_bytes(count) }

        encode(content: bytes) { content }
        encodingOf(label: text) { encoding_rs::Encoding::for_label(label.as_bytes()).map(|found| found.name().to_lowercase()) }
        decode(content: bytes, label: text, fatal: typed::<bool>) {
            let encoding = encoding_rs::Encoding::for_label(label.as_bytes()).unwrap_or(encoding_rs::UTF_8);
            let (decoded, is_damaged) = encoding.decode_without_bom_handling(&content);
            (!(fatal && is_damaged)).then(|| decoded.into_owned())
        }

        parseUrl(url: text, base: typed::<Option<String>>) {
            base.map_or_else(|| Url::parse(&url), |base| Url::parse(&base)?.join(&url)).ok().map(|url| parts(&url))
        }
        changeUrl(url: text, part: text, value: text) { Url::parse(&url).ok().map(|url| parts(&changed(url, &part, &value))) }
        parseQuery(query: text) { json!(url::form_urlencoded::parse(query.as_bytes()).collect::<Vec<_>>()) }
        writeQuery(pairs: typed::<Vec<(String, String)>>) {
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
        }
    }
}

#[derive(serde::Deserialize)]
struct Question {
    messages: Vec<Message>,
    tools: Vec<Tool>,
    schema: Option<String>,
}

#[derive(serde::Deserialize)]
#[serde(tag = "role", content = "text", rename_all = "lowercase")]
enum Message {
    System(String),
    User(String),
    Assistant(String),
}

#[derive(serde::Deserialize)]
struct Tool {
    name: String,
    description: String,
    parameters: String,
}

fn ask(question: Question, on_text: &JsObject, context: &mut Context) -> JsResult<Value> {
    let message = |message| match message {
        Message::System(text) => model::Message::system(text),
        Message::User(text) => model::Message::user(text),
        Message::Assistant(text) => model::Message::assistant(text),
    };
    let tool = |Tool {
                    name,
                    description,
                    parameters,
                }| model::Tool {
        name,
        description,
        parameters,
    };
    let request = model::Request {
        messages: question.messages.into_iter().map(message).collect(),
        tools: question.tools.into_iter().map(tool).collect(),
        schema: question.schema,
    };
    let completion = host(model::ask(&request)).map_err(|error| errors::thrown(error, context))?;
    loop {
        match host(completion.next()).map_err(|error| errors::thrown(error, context))? {
            model::Piece::Text(piece) => {
                on_text.call(
                    &JsValue::undefined(),
                    &[JsString::from(piece).into()],
                    context,
                )?;
            }
            model::Piece::Done(answer) => {
                let call = |call: &model::ToolCall| json!({ "name": call.name, "arguments": call.arguments });
                let calls: Value = answer.tool_calls.iter().map(call).collect();
                return Ok(json!({ "text": answer.text, "toolCalls": calls }));
            }
        }
    }
}

fn function(arguments: &[JsValue], index: usize, _: &mut Context) -> JsResult<JsObject> {
    arguments
        .get_or_undefined(index)
        .as_callable()
        .ok_or_else(|| js_error!(TypeError: "expected a function"))
}

fn host<T>(result: Result<T, neo_sdk::bindings::Failure>) -> neo_sdk::Result<T> {
    result.map_err(|failure| Error {
        kind: failure.kind,
        message: failure.message,
    })
}

/// With `pwrite`, since the C library's `write` turns every failure, a full disk included, into "I/O error".
fn write_at_end(file: &fs::File, content: &[u8]) -> io::Result<()> {
    const CHUNK_BYTES: usize = 1 << 20;
    let (mut end, mut rest) = (file.metadata()?.len() as libc::off_t, content);
    while !rest.is_empty() {
        // SAFETY: the descriptor is open, and `rest` holds at least that many bytes.
        let written = unsafe {
            libc::pwrite(
                file.as_raw_fd(),
                rest.as_ptr().cast(),
                rest.len().min(CHUNK_BYTES),
                end,
            )
        };
        rest = &rest[usize::try_from(written).map_err(|_| io::Error::last_os_error())?..];
        end += written as libc::off_t;
    }
    Ok(())
}

fn about(path: &str) -> impl Fn(io::Error) -> Error {
    move |error| {
        let is_denied = error.kind() == io::ErrorKind::PermissionDenied;
        let kind = if is_denied {
            ErrorKind::Denied
        } else {
            ErrorKind::Failed
        };
        Error {
            kind,
            message: format!("{path}: {}", error.kind()),
        }
    }
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn parts(url: &Url) -> Value {
    json!({
        "href": quirks::href(url), "origin": quirks::origin(url), "protocol": quirks::protocol(url),
        "username": quirks::username(url), "password": quirks::password(url), "host": quirks::host(url),
        "hostname": quirks::hostname(url), "port": quirks::port(url), "pathname": quirks::pathname(url),
        "search": quirks::search(url), "hash": quirks::hash(url),
    })
}

/// As the URL standard says, a value that does not fit changes nothing.
fn changed(mut url: Url, part: &str, value: &str) -> Url {
    match part {
        "protocol" => _ = quirks::set_protocol(&mut url, value),
        "username" => _ = quirks::set_username(&mut url, value),
        "password" => _ = quirks::set_password(&mut url, value),
        "host" => _ = quirks::set_host(&mut url, value),
        "hostname" => _ = quirks::set_hostname(&mut url, value),
        "port" => _ = quirks::set_port(&mut url, value),
        "pathname" => quirks::set_pathname(&mut url, value),
        "search" => quirks::set_search(&mut url, value),
        "hash" => quirks::set_hash(&mut url, value),
        _ => {}
    }
    url
}
