//! `python`, `node`, and the programs that only start one of them. Each is a process of its own.

use bashkit::{Builtin, BuiltinContext, ExecResult, async_trait};
use neo_bridge::Process;

pub const ALL: [(&str, Program); 6] = [
    ("node", Program(|arguments| Ok(argv(&["node"], arguments)))),
    ("python", Program(python)),
    ("python3", Program(python)),
    ("pip", Program(pip)),
    ("pip3", Program(pip)),
    ("uv", Program(uv)),
];

/// These choose an environment, and there is only one.
const UV_OPTIONS_WITH_A_VALUE: [&str; 7] = [
    "--with",
    "-w",
    "--with-requirements",
    "--python",
    "-p",
    "--project",
    "--extra",
];

/// An interpreter's command line, or a usage message.
type Argv = Result<Vec<String>, &'static str>;

pub struct Program(fn(&[String]) -> Argv);

fn argv(start: &[&str], arguments: &[String]) -> Vec<String> {
    start
        .iter()
        .map(|word| word.to_string())
        .chain(arguments.iter().cloned())
        .collect()
}

fn python(arguments: &[String]) -> Argv {
    Ok(argv(&["python3"], arguments))
}

fn pip(arguments: &[String]) -> Argv {
    Ok(argv(&["python3", "-m", "pip"], arguments))
}

fn uv(arguments: &[String]) -> Argv {
    let mut rest = match arguments {
        [first, rest @ ..] if first == "pip" => return pip(rest),
        [first, rest @ ..] if first == "run" => rest,
        _ => return Err("uv: only `uv run` and `uv pip` work here\n"),
    };
    loop {
        rest = match rest {
            [option, _, rest @ ..] if UV_OPTIONS_WITH_A_VALUE.contains(&option.as_str()) => rest,
            [option, ..] if option == "-m" || option == "-" => return python(rest),
            [option, rest @ ..] if option.starts_with('-') => rest,
            [program, rest @ ..] if program == "python" || program == "python3" => {
                return python(rest);
            }
            _ => return python(rest),
        };
    }
}

#[async_trait]
impl Builtin for Program {
    async fn execute(&self, context: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let argv = match self.0(context.args) {
            Ok(argv) => argv,
            Err(message) => return Ok(ExecResult::err(message, 2)),
        };
        let process = Process {
            argv,
            env: context.env.clone(),
            cwd: context.cwd.display().to_string(),
        };
        Ok(
            match process.run(context.stdin_bytes().unwrap_or_default()) {
                Ok(exited) => ExecResult {
                    stdout: exited.stdout.into(),
                    stderr: exited.stderr.into(),
                    exit_code: exited.status,
                    ..ExecResult::default()
                },
                Err(error) => ExecResult::err(format!("{}: {error}\n", process.argv[0]), 126),
            },
        )
    }
}
