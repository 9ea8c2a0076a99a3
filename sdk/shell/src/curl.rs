//! `curl`, with the options that scripts commonly use. bashkit's own needs sockets. Neo checks each request.

use std::io;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use bashkit::{Builtin, BuiltinContext, ExecResult, async_trait};
use clap::Parser;
use neo_bridge::{Headers, Response};
use url::Url;
use url::form_urlencoded::byte_serialize;

use crate::form::Form;

const REDIRECTS: usize = 50;
/// curl's own exit statuses.
const BAD_USAGE: i32 = 2;
const BAD_URL: i32 = 3;
const CANNOT_CONNECT: i32 = 7;
const HTTP_ERROR: i32 = 22;
const CANNOT_WRITE: i32 = 23;
const CANNOT_READ: i32 = 26;
const TIMED_OUT: i32 = 28;
const TOO_MANY_REDIRECTS: i32 = 47;

pub struct Curl;

/// An exit status, and what to say.
type Stop = (i32, String);

#[derive(Parser)]
#[command(name = "curl", args_override_self = true)]
struct Options {
    #[arg(required_unless_present = "named_url")]
    url: Option<String>,
    #[arg(long = "url", conflicts_with = "url")]
    named_url: Option<String>,
    #[arg(short = 'X', long)]
    request: Option<String>,
    #[arg(short = 'H', long)]
    header: Vec<String>,
    #[arg(short = 'A', long)]
    user_agent: Option<String>,
    #[arg(short, long)]
    user: Option<String>,
    #[arg(short, long, allow_hyphen_values = true)]
    data: Vec<String>,
    #[arg(long, allow_hyphen_values = true)]
    data_raw: Vec<String>,
    #[arg(long, allow_hyphen_values = true)]
    data_binary: Vec<String>,
    #[arg(long, allow_hyphen_values = true)]
    data_urlencode: Vec<String>,
    #[arg(long)]
    json: Option<String>,
    #[arg(short = 'F', long, conflicts_with_all = ["data", "data_raw", "data_binary", "data_urlencode", "json", "get"])]
    form: Vec<String>,
    #[arg(skip)]
    multipart: Form,
    #[arg(short = 'G', long)]
    get: bool,
    #[arg(short = 'I', long)]
    head: bool,
    #[arg(short, long)]
    include: bool,
    #[arg(short = 'L', long)]
    location: bool,
    #[arg(short, long)]
    fail: bool,
    #[arg(long)]
    fail_with_body: bool,
    #[arg(short, long)]
    silent: bool,
    #[arg(short = 'S', long)]
    show_error: bool,
    #[arg(short, long)]
    output: Option<String>,
    #[arg(short = 'O', long)]
    remote_name: bool,
    #[arg(short, long)]
    write_out: Option<String>,
    #[arg(short, long)]
    max_time: Option<f64>,
    /// Neo connects, so this bounds the whole exchange unless --max-time does
    #[arg(long)]
    connect_timeout: Option<f64>,
    #[arg(long, default_value_t = 0)]
    retry: u8,
    /// Nothing is compressed on the way, so the result is the same
    #[arg(long = "compressed")]
    _compressed: bool,
}

#[async_trait]
impl Builtin for Curl {
    async fn execute(&self, context: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let arguments = ["curl"]
            .into_iter()
            .chain(context.args.iter().map(String::as_str));
        let options = match Options::try_parse_from(arguments) {
            Ok(options) => options,
            Err(error) if error.use_stderr() => {
                return Ok(ExecResult::err(format!("curl: {error}"), BAD_USAGE));
            }
            Err(help) => return Ok(ExecResult::ok(help.to_string())),
        };
        let mut stdout = Vec::new();
        let stop = options
            .run(
                context.cwd,
                context.stdin_bytes().unwrap_or_default(),
                &mut stdout,
            )
            .err();
        let mut result = ExecResult::ok_bytes(stdout);
        if let Some((status, message)) = stop {
            result.exit_code = status;
            if options.show_error || !options.silent {
                result.stderr = format!("curl: ({status}) {message}\n").into();
            }
        }
        Ok(result)
    }
}

impl Options {
    fn run(&self, folder: &Path, stdin: &[u8], stdout: &mut Vec<u8>) -> Result<(), Stop> {
        let written = self
            .url
            .as_ref()
            .or(self.named_url.as_ref())
            .map_or("", String::as_str);
        let scheme = if written.contains("://") {
            ""
        } else {
            "http://"
        };
        let mut url = Url::parse(&format!("{scheme}{written}"))
            .map_err(|error| (BAD_URL, error.to_string()))?;
        let mut body = self
            .body(folder, stdin)
            .map_err(|error| (CANNOT_READ, error.to_string()))?;
        if let Some(data) = body.take_if(|_| self.get) {
            let earlier = url
                .query()
                .map(|query| format!("{query}&"))
                .unwrap_or_default();
            url.set_query(Some(&(earlier + &String::from_utf8_lossy(&data))));
        }
        let name = url
            .path()
            .rsplit('/')
            .next()
            .filter(|_| self.remote_name)
            .map(str::to_owned);
        let (response, url) = self.follow(url, body)?;

        let has_failed = response.status >= 400 && (self.fail || self.fail_with_body);
        if !has_failed || self.fail_with_body {
            let mut content = Vec::new();
            if self.include || self.head {
                let lines: String = response
                    .headers
                    .iter()
                    .map(|(name, value)| format!("{name}: {value}\r\n"))
                    .collect();
                content.extend(format!("HTTP/1.1 {}\r\n{lines}\r\n", response.status).bytes());
            }
            content.extend(&response.body);
            match self.output.as_deref().or(name.as_deref()) {
                None | Some("-") => stdout.extend(content),
                Some(file) => std::fs::write(folder.join(file), content)
                    .map_err(|error| (CANNOT_WRITE, format!("{file}: {error}")))?,
            }
        }
        stdout.extend(self.summary(&response, &url).bytes());
        if has_failed {
            return Err((
                HTTP_ERROR,
                format!("The requested URL returned error: {}", response.status),
            ));
        }
        Ok(())
    }

    fn body(&self, folder: &Path, stdin: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let read_file = |file: &str| match file {
            "-" => Ok(stdin.to_vec()),
            _ => std::fs::read(folder.join(file)),
        };
        if !self.form.is_empty() {
            return self.multipart.body(&self.form, read_file).map(Some);
        }
        let read = |value: &String| {
            value
                .strip_prefix('@')
                .map_or_else(|| Ok(value.clone().into_bytes()), read_file)
        };
        let mut parts = Vec::new();
        for value in &self.data {
            let mut data = read(value)?;
            data.retain(|byte| !value.starts_with('@') || !b"\r\n".contains(byte));
            parts.push(data);
        }
        for value in self.data_binary.iter().chain(&self.json) {
            parts.push(read(value)?);
        }
        parts.extend(self.data_raw.iter().map(|value| value.clone().into_bytes()));
        for value in &self.data_urlencode {
            let (name, content) = value.split_at(value.find('=').map_or(0, |at| at + 1));
            let content: String = byte_serialize(content.as_bytes()).collect();
            parts.push(format!("{}{content}", name.trim_start_matches('=')).into_bytes());
        }
        Ok((!parts.is_empty()).then(|| parts.join(&b'&')))
    }

    fn headers(&self, has_a_body: bool) -> Headers {
        let written = self.header.iter().filter_map(|line| line.split_once(':'));
        let mut headers: Headers = written
            .map(|(name, value)| (name.to_lowercase(), value.trim().into()))
            .collect();
        let (accepted, sent) = match self.json {
            Some(_) => ("application/json", "application/json".into()),
            None if !self.form.is_empty() => ("*/*", self.multipart.content_type()),
            None => ("*/*", "application/x-www-form-urlencoded".into()),
        };
        let login =
            |user: &String| format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(user));
        let defaults = [
            ("accept", Some(accepted.to_owned())),
            ("content-type", has_a_body.then_some(sent)),
            ("user-agent", self.user_agent.clone()),
            ("authorization", self.user.as_ref().map(login)),
        ];
        for (name, value) in defaults {
            if let Some(value) = value.filter(|_| headers.iter().all(|(own, _)| own != name)) {
                headers.push((name.into(), value));
            }
        }
        headers.retain(|(_, value)| !value.is_empty());
        headers
    }

    /// Also gives the URL that answered.
    fn follow(&self, mut url: Url, mut body: Option<Vec<u8>>) -> Result<(Response, Url), Stop> {
        let origin = url.origin();
        for _ in 0..=REDIRECTS {
            let mut headers = self.headers(body.is_some());
            headers.retain(|(name, _)| {
                url.origin() == origin || !matches!(name.as_str(), "authorization" | "cookie")
            });
            let response = self.send(&url, &headers, body.as_deref())?;
            let is_followed = self.location && (300..400).contains(&response.status);
            let Some(location) = response.header("location").filter(|_| is_followed) else {
                return Ok((response, url));
            };
            url = url
                .join(location)
                .map_err(|error| (BAD_URL, error.to_string()))?;
            body = body.filter(|_| response.status >= 307);
        }
        Err((
            TOO_MANY_REDIRECTS,
            format!("Maximum ({REDIRECTS}) redirects followed"),
        ))
    }

    fn send(&self, url: &Url, headers: &Headers, body: Option<&[u8]>) -> Result<Response, Stop> {
        let method = match (&self.request, body) {
            (Some(method), _) => method.as_str(),
            (None, _) if self.head => "HEAD",
            (None, Some(_)) => "POST",
            (None, None) => "GET",
        };
        let seconds = self
            .max_time
            .or(self.connect_timeout)
            .filter(|seconds| *seconds > 0.0);
        let timeout = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let mut retries = 0..self.retry;
        loop {
            let sent = neo_bridge::send(
                method,
                url.as_str(),
                headers,
                body.unwrap_or_default(),
                timeout,
            );
            let has_timed_out = sent
                .as_ref()
                .is_err_and(|error| error.kind() == io::ErrorKind::TimedOut);
            let is_busy = sent
                .as_ref()
                .is_ok_and(|response| matches!(response.status, 408 | 429 | 500 | 502..=504));
            match retries.next().filter(|_| has_timed_out || is_busy) {
                Some(earlier) => std::thread::sleep(Duration::from_secs(1 << earlier.min(5))),
                None => {
                    let status = if has_timed_out {
                        TIMED_OUT
                    } else {
                        CANNOT_CONNECT
                    };
                    return sent.map_err(|error| (status, error.to_string()));
                }
            }
        }
    }

    /// What `--write-out` asks for.
    fn summary(&self, response: &Response, url: &Url) -> String {
        let values = [
            ("\\n", "\n".to_owned()),
            ("\\t", "\t".to_owned()),
            ("%{http_code}", response.status.to_string()),
            ("%{response_code}", response.status.to_string()),
            ("%{size_download}", response.body.len().to_string()),
            ("%{url_effective}", url.to_string()),
            (
                "%{content_type}",
                response
                    .header("content-type")
                    .unwrap_or_default()
                    .to_owned(),
            ),
        ];
        let format = self.write_out.clone().unwrap_or_default();
        values
            .iter()
            .fold(format, |text, (name, value)| text.replace(name, value))
    }
}
