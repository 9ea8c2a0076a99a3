//! The modules that come with the engine. Each is compiled only when a script first uses it.

/// Starts the path of each.
pub const PREFIX: &str = "neo:";
pub const SDK: &str = "neo:sdk";

macro_rules! files {
    ($($file:literal)*) => { [$((concat!("neo:", $file), include_str!(concat!("../", $file)))),*] };
}

const FILES: &[(&str, &str)] = &files![
    "../fetch.js" "host.cjs"
    "web/abort.js" "web/clone.js" "web/console.cjs" "web/date.js" "web/encoding.js" "web/locale.js" "web/messages.js"
    "web/platform.js" "web/split.js" "web/url.js"
    "node/assert.cjs" "node/buffer.cjs" "node/child_process.cjs" "node/crypto.cjs" "node/equal.cjs" "node/events.cjs"
    "node/fs.cjs" "node/inspect.cjs" "node/main.cjs" "node/module.cjs" "node/os.cjs" "node/parse_args.cjs"
    "node/path.cjs" "node/process.cjs" "node/readline.cjs" "node/streams.cjs" "node/timers.cjs" "node/url.cjs"
    "node/util.cjs"
];

/// Node's modules, by the name that a script imports. One with a `/` is a property of the module before it.
const NODE_MODULES: &str = include_str!("../node/modules.txt");

/// Those that it lacks, so that they are not taken for npm packages.
pub const OTHER_NODE_MODULES: [&str; 14] = [
    "cluster",
    "dgram",
    "dns",
    "http",
    "http2",
    "https",
    "net",
    "querystring",
    "stream",
    "tls",
    "tty",
    "vm",
    "worker_threads",
    "zlib",
];

pub fn text(path: &str) -> Option<&'static str> {
    let sdk = (path == SDK).then_some(include_str!("../../neo.js"));
    sdk.or_else(|| {
        FILES
            .iter()
            .find(|(own, _)| *own == path)
            .map(|(_, text)| *text)
    })
}

/// The path of one of Node's modules. A property of a module follows a `#`.
pub fn node_module(name: &str) -> Option<String> {
    NODE_MODULES
        .lines()
        .any(|own| own == name)
        .then(|| match name.split_once('/') {
            Some((module, property)) => format!("{PREFIX}node/{module}.cjs#{property}"),
            None => format!("{PREFIX}node/{name}.cjs"),
        })
}
