//! Requests to Neo. `host/sandbox/src/bridge` is the other end.

#![cfg(target_family = "wasm")]

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit/interpreter",
        world: "interpreter",
        pub_export_macro: true,
        default_bindings_module: "neo_bridge::bindings",
    });
}

use self::bindings::neo::interpreter::bridge;
pub use self::bindings::{Guest, export};

const TIMED_OUT: u32 = 2;

pub type Headers = Vec<(String, String)>;

pub struct Response {
    pub status: u32,
    pub headers: Headers,
    pub body: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Process {
    pub argv: Vec<String>,
    pub env: HashMap<String, String>,
    pub cwd: String,
}

pub struct Exited {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Process {
    pub fn own() -> io::Result<Self> {
        Ok(serde_json::from_slice(
            &call("process.describe", &[], &[])?.body,
        )?)
    }

    /// Runs it to its end, in an instance of its own.
    pub fn run(&self, stdin: &[u8]) -> io::Result<Exited> {
        let mut response = call(
            "process.run",
            &[("process", serde_json::to_string(self)?)],
            stdin,
        )?;
        let number = |name| {
            response
                .header(name)
                .and_then(|value| value.parse::<i32>().ok())
        };
        let (status, stdout_bytes) = number("exit-code")
            .zip(number("stdout-bytes"))
            .ok_or(io::ErrorKind::InvalidData)?;
        let stderr = response.body.split_off(stdout_bytes as usize);
        Ok(Exited {
            status,
            stdout: response.body,
            stderr,
        })
    }
}

/// WASI has none. The path is absolute.
pub fn permissions(path: &Path) -> io::Result<u32> {
    let response = call("file.permissions", &[], path.as_os_str().as_encoded_bytes())?;
    Ok(serde_json::from_slice(&response.body)?)
}

pub fn set_permissions(path: &Path, permissions: u32) -> io::Result<()> {
    let arguments = [("permissions", permissions.to_string())];
    call(
        "file.set-permissions",
        &arguments,
        path.as_os_str().as_encoded_bytes(),
    )
    .map(drop)
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(own, _)| own == name);
        found.map(|(_, value)| value.as_str())
    }
}

/// One of Neo's own functions.
fn call(function: &str, arguments: &[(&str, String)], body: &[u8]) -> io::Result<Response> {
    let headers = arguments
        .iter()
        .map(|(name, value)| (name.to_string(), value.clone()));
    let response = send(
        "POST",
        &format!("neo:{function}"),
        &headers.collect(),
        body,
        None,
    )?;
    match response.status {
        200 => Ok(response),
        404 => Err(io::ErrorKind::NotFound.into()),
        _ => Err(io::Error::other(String::from_utf8_lossy(&response.body))),
    }
}

pub fn send(
    method: &str,
    url: &str,
    headers: &Headers,
    body: &[u8],
    timeout: Option<Duration>,
) -> io::Result<Response> {
    let field = |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
    let mut request = [field(method.as_bytes()), field(url.as_bytes())].concat();
    request.extend((headers.len() as u32).to_le_bytes());
    for (name, value) in headers {
        request.extend([field(name.as_bytes()), field(value.as_bytes())].concat());
    }
    request.extend(field(body));

    let code = bridge::send(
        &request,
        timeout.map_or(-1, |timeout| timeout.as_millis() as i64),
    );
    let reply = bridge::receive();
    let kind = match code {
        0 => {
            return read_response(&mut reply.as_slice())
                .ok_or_else(|| io::ErrorKind::InvalidData.into());
        }
        TIMED_OUT => io::ErrorKind::TimedOut,
        _ => io::ErrorKind::Other,
    };
    Err(io::Error::new(kind, String::from_utf8_lossy(&reply)))
}

fn read_response(rest: &mut &[u8]) -> Option<Response> {
    fn number(rest: &mut &[u8]) -> Option<u32> {
        Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?))
    }
    fn field(rest: &mut &[u8]) -> Option<Vec<u8>> {
        let length = number(rest)? as usize;
        Some(rest.split_off(..length)?.to_vec())
    }
    fn text(rest: &mut &[u8]) -> Option<String> {
        String::from_utf8(field(rest)?).ok()
    }
    Some(Response {
        status: number(rest)?,
        headers: (0..number(rest)?)
            .map(|_| Some((text(rest)?, text(rest)?)))
            .collect::<Option<_>>()?,
        body: field(rest)?,
    })
}
