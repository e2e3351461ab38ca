//! Runs the built binary in a folder of its own, and reads its report.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

pub struct Folder {
    root: tempfile::TempDir,
}

impl Folder {
    pub fn new() -> Folder {
        let root = tempfile::tempdir().unwrap();
        Folder { root }
    }

    /// A folder with `spec` in `spec.yaml`.
    pub fn with_spec(spec: &str) -> Folder {
        let folder = Folder::new();
        folder.write("spec.yaml", spec);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Replaces the file in one move, so that a daemon never reads half of it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let (draft, path) = (self.path(".draft"), self.path(name));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&draft, content).unwrap();
        std::fs::rename(draft, &path).unwrap();
        path
    }

    /// The binary, cut off from the user's cluster and proxies. Unless `--resolver` is among the
    /// arguments, names go to a closed loopback port and never to the system's name server.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let binary = std::env::var_os("TEST_BINARY");
        let mut command = Command::new(binary.unwrap_or(env!("CARGO_BIN_EXE_canaryd").into()));
        command
            .args(arguments)
            .current_dir(self.root.path())
            .env_clear()
            .env("HOME", self.root.path())
            .env("CANARYD_RESOLVER", "tcp://127.0.0.1:1")
            .stdin(Stdio::null());
        command
    }

    /// The same, after a bash `script` that ends in `exec "$@"`.
    pub fn command_in_shell(&self, script: &str, arguments: &[&str]) -> Command {
        let inner = self.command(arguments);
        let mut shell = Command::new("bash");
        shell
            .args(["-c", script, "bash"])
            .arg(inner.get_program())
            .args(arguments)
            .current_dir(self.root.path())
            .env_clear()
            .envs(
                inner
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            )
            .stdin(Stdio::null());
        shell
    }

    pub fn canaryd(&self, arguments: &[&str]) -> Output {
        Output::of(&mut self.command(arguments))
    }

    /// `canaryd run spec.yaml -o json`, with further arguments.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Report {
        let arguments = [&["run", "spec.yaml", "-o", "json"], arguments].concat();
        self.canaryd(&arguments).report()
    }
}

/// Runs a spec once.
#[track_caller]
pub fn run(spec: &str) -> Report {
    Folder::with_spec(spec).run(&[])
}

/// A Canary called `test`, around the YAML of its `spec`: a list of steps, or a map.
pub fn canary(spec: &str) -> String {
    let body: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    format!("kind: Canary\nmetadata: {{name: test}}\nspec:\n{body}")
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Output {
        let output = command.output().unwrap();
        Output {
            code: output.status.code().expect("ended by a signal"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// The JSON report, which the exit status must agree with.
    #[track_caller]
    pub fn report(&self) -> Report {
        let Ok(json) = serde_json::from_str(&self.stdout) else {
            panic!("no report: {}\n{}", self.stdout, self.stderr);
        };
        let report = Report(json);
        assert_eq!(self.code, i32::from(!report.ok()), "{self:?}");
        report
    }
}

pub struct Report(pub Value);

impl Report {
    pub fn ok(&self) -> bool {
        self.0["ok"] == true
    }

    #[track_caller]
    pub fn assert_ok(&self) -> &Report {
        assert!(self.ok(), "{:#}", self.0);
        self
    }

    #[track_caller]
    pub fn assert_passed(&self, steps: &[&str]) -> &Report {
        for name in steps {
            let step = self.step(name);
            assert!(step["status"] == "passed", "{name}: {step:#}");
        }
        self
    }

    /// The step of this name in any Canary, or null.
    pub fn step(&self, name: &str) -> &Value {
        list(&self.0["canaries"])
            .iter()
            .flat_map(|canary| list(&canary["steps"]))
            .find(|step| step["name"] == name)
            .unwrap_or(&Value::Null)
    }

    pub fn results(&self, step: &str) -> &[Value] {
        list(&self.step(step)["results"])
    }

    pub fn targets(&self, step: &str) -> Vec<&str> {
        let results = self.results(step).iter();
        results
            .map(|result| result["target"].as_str().unwrap())
            .collect()
    }

    /// The step's only result.
    #[track_caller]
    pub fn result(&self, step: &str) -> &Value {
        match self.results(step) {
            [only] => only,
            _ => panic!("{step} has not exactly one result: {:#}", self.0),
        }
    }

    /// The step's only result failed for `reason`, with `words` in its message.
    #[track_caller]
    pub fn assert_failed(&self, step: &str, reason: &str, words: &str) -> &Report {
        assert_failed(self.result(step), reason, words);
        self
    }
}

#[track_caller]
pub fn assert_failed(result: &Value, reason: &str, words: &str) {
    let message = result["message"].as_str().unwrap_or_default();
    assert!(
        result["ok"] == false && result["reason"] == reason && message.contains(words),
        "expected {reason} with {words:?}, found {result:#}"
    );
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
