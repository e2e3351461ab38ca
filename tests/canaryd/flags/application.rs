//! Runs `application.py`, which reads flags with PyPI's flagd provider.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::eventually;
use crate::support::lab::{Process, program};

pub struct Application {
    _process: Process,
    output: NamedTempFile,
    log: NamedTempFile,
}

impl Application {
    /// It gets no variable but these. Each flag is `TYPE:KEY`. None when it is not installed.
    pub fn start(variables: Vec<(String, String)>, flags: &[&str]) -> Option<Application> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let [output, log] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let mut command = Command::new(program("lab-python")?);
        command
            .arg(root.join("tests/canaryd/flags/application.py"))
            .args(flags)
            .env_clear()
            .envs(variables)
            .stdout(output.reopen().unwrap())
            .stderr(log.reopen().unwrap());
        Some(Application {
            _process: Process::start(&mut command),
            output,
            log,
        })
    }

    /// Waits until it reads `wanted`, and gives all that it has read since it first had flags.
    #[track_caller]
    pub fn await_flags(&self, wanted: &Value) -> Vec<Value> {
        eventually(&format!("the application reading {wanted}"), || {
            let text = std::fs::read_to_string(self.output.path()).unwrap();
            let lines = text.lines().filter_map(|line| line.parse::<Value>().ok());
            let seen: Vec<Value> = lines.skip_while(has_no_flag).collect();
            if seen.last() == Some(wanted) {
                return Ok(seen);
            }
            Err(text + &std::fs::read_to_string(self.log.path()).unwrap())
        })
    }
}

fn has_no_flag(reading: &Value) -> bool {
    let mut values = reading.as_object().unwrap().values();
    values.all(|value| value == "PROVIDER_NOT_READY" || value == "FLAG_NOT_FOUND")
}
