//! The native functions of `neo:platform`, under `web/` and `node/`.

use neo_bridge::Process;
use neo_sdk::{Value, http, json};
use rquickjs::{Exception, Object};
use sha2::Digest;
use url::{Url, quirks};

use crate::events;
use crate::sources::Sources;
use crate::values::{IntoScript, Natives, bytes, function, functions, text, typed};

/// The module that keeps QuickJS's `Date`, once the global is replaced.
pub const OWN_DATE: &str = "neo:date";

pub const FUNCTIONS: Natives = functions! { ctx;
    startTimer(milliseconds: typed::<f64>, callback: function) { events::start_timer(milliseconds, callback) }
    setReferenced(id: typed::<u32>, is_referenced: typed::<bool>) { events::set_referenced(id, is_referenced) }
    startRequest(method: text, url: text, headers: typed::<Vec<(String, String)>>, body: bytes, callback: function) {
        let request = http::Request::new(&method, &url).body(body);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        request.start().map(|pending| events::await_response(pending, callback))
    }
    cancel(id: typed::<u32>) { events::cancel(id) }
    dateConstructor() { crate::commonjs::exports(ctx, OWN_DATE)? }
    checkLocale(locale: text, options: typed::<Vec<String>>, known: typed::<Vec<String>>) {
        let is_english = ["undefined", "", "default", "en", "en-US"].contains(&locale.as_str());
        if let Some(other) = options.iter().find(|option| !known.contains(option)).or((!is_english).then_some(&locale)) {
            return Err(Exception::throw_range(ctx, &format!("`{other}` is not supported here, where there is only plain en-US")));
        }
    }
    randomBytes(count: typed::<u64>) { wasip2::random::random::get_random_bytes(count) }
    digest(algorithm: text, content: bytes) { digest(&algorithm, &content) }

    describeProcess() {
        match Sources::current() {
            Sources::Files => Process::own().map(|process| json!(process)),
            Sources::Neuro(_) => Ok(json!({ "argv": [], "env": std::env::vars().collect::<Value>(), "cwd": "/" })),
        }
    }
    runProcess(process: typed::<Process>, stdin: bytes) {
        match process.run(&stdin) {
            Ok(exited) => {
                let result = Object::new(ctx.clone())?;
                result.set("status", exited.status)?;
                result.set("stdout", exited.stdout.into_script(ctx)?)?;
                result.set("stderr", exited.stderr.into_script(ctx)?)?;
                Ok(result.into_value())
            }
            Err(error) => std::io::Result::Err(error),
        }
    }
    exit(status: typed::<u8>) { wasip2::cli::exit::exit_with_code(status) }

    encode(content: bytes) { content }
    encodingOf(label: text) { encoding_rs::Encoding::for_label(label.as_bytes()).map(|found| found.name().to_lowercase()) }
    decode(content: bytes, label: text, fatal: typed::<bool>) {
        let encoding = encoding_rs::Encoding::for_label(label.as_bytes()).unwrap_or(encoding_rs::UTF_8);
        let (decoded, is_damaged) = encoding.decode_without_bom_handling(&content);
        (!(fatal && is_damaged)).then(|| decoded.into_owned())
    }
    decodeLatin1(content: bytes) { encoding_rs::mem::decode_latin1(&content).into_owned() }

    parseUrl(url: text, base: typed::<Option<String>>) {
        base.map_or_else(|| Url::parse(&url), |base| Url::parse(&base)?.join(&url)).ok().map(|url| parts(&url))
    }
    changeUrl(url: text, part: text, value: text) { Url::parse(&url).ok().map(|url| parts(&changed(url, &part, &value))) }
    parseQuery(query: text) { json!(url::form_urlencoded::parse(query.as_bytes()).collect::<Vec<_>>()) }
    writeQuery(pairs: typed::<Vec<(String, String)>>) {
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }
};

fn digest(algorithm: &str, content: &[u8]) -> Option<Vec<u8>> {
    Some(match algorithm {
        "md5" => md5::Md5::digest(content).to_vec(),
        "sha1" => sha1::Sha1::digest(content).to_vec(),
        "sha224" => sha2::Sha224::digest(content).to_vec(),
        "sha256" => sha2::Sha256::digest(content).to_vec(),
        "sha384" => sha2::Sha384::digest(content).to_vec(),
        "sha512" => sha2::Sha512::digest(content).to_vec(),
        _ => return None,
    })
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
