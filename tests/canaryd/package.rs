//! The Debian package, built from the binary under test and installed under a root of its own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::binary::{Folder, Output, canary};
use crate::support::daemon::Daemon;
use crate::support::isolated::isolated;
use crate::support::lab::program;
use crate::support::project::{project_path, project_text};
use crate::support::web::{Web, answering};

/// Runs dpkg on `root/`, as the root of a user namespace. No other package is installed there.
fn dpkg(folder: &Folder, arguments: &str) -> Option<()> {
    let script = format!(
        "PATH=$PATH:/usr/sbin:/sbin {:?} --root=\"$PWD/root\" --log=dpkg.log \
         --force-script-chrootless --force-depends {arguments}",
        program("dpkg")?
    );
    let output = isolated(folder, &script)?;
    assert_eq!(output.code, 0, "{output:?}");
    Some(())
}

fn build(folder: &Folder) -> Option<()> {
    program("dpkg-shlibdeps")?;
    let output = Output::of(
        Command::new(project_path("packaging/deb.sh"))
            .arg(folder.command(&[]).get_program())
            .arg(folder.path(""))
            .env("DPKG_DEB_COMPRESSOR_TYPE", "none"),
    );
    assert_eq!(output.code, 0, "{output:?}");
    Some(())
}

/// What systemd would start, with each absolute path moved under `root/`.
fn service(folder: &Folder) -> Command {
    let root = folder.path("root").display().to_string();
    let read = |path: &str| fs::read_to_string(format!("{root}{path}")).unwrap();
    let moved = |word: &str| match word.starts_with('/') {
        true => format!("{root}{word}"),
        false => word.to_owned(),
    };
    let unit = read("/lib/systemd/system/canaryd.service");
    let setting = |name| unit.lines().find_map(|it| it.strip_prefix(name)).unwrap();
    let mut words = setting("ExecStart=").split(' ').map(moved);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).env_clear();
    command.env("CANARYD_RESOLVER", "tcp://127.0.0.1:1");
    for line in read(setting("EnvironmentFile=")).lines() {
        if let Some((name, value)) = line.split_once('=').filter(|_| !line.starts_with('#')) {
            command.env(name, moved(value));
        }
    }
    let state = format!("{root}/var/lib/{}", setting("StateDirectory="));
    fs::create_dir_all(state).unwrap();
    command
}

#[test]
fn it_installs_runs_the_demo_and_its_service_and_keeps_data_until_it_is_purged() {
    let (folder, web) = (Folder::new(), Web::http(answering(200, "ok")));
    let in_root = |path: &str| folder.path(&format!("root/{path}"));
    folder.write("root/var/lib/dpkg/status", "");
    let Some(analyze) = program("systemd-analyze") else {
        return;
    };
    let Some(()) = build(&folder).and_then(|()| dpkg(&folder, "--install canaryd_*.deb")) else {
        return;
    };
    let read = |path| fs::read_to_string(in_root(path)).unwrap();
    assert!(read("etc/passwd").contains("canaryd:"));
    assert!(read("var/lib/dpkg/status").contains("Depends: libc6 (>= "));
    // The manual links to these.
    assert!(read("usr/share/doc/canaryd/LICENSE").contains("Apache"));
    assert!(read("usr/share/doc/canaryd/chart/values.yaml").contains("replica"));
    let settings = fs::metadata(in_root("etc/default/canaryd")).unwrap();
    assert_eq!(settings.permissions().mode() & 0o777, 0o600);

    let mut demo = Command::new(in_root("usr/bin/canaryd"));
    let demo = Output::of(demo.args(["demo", "--once"]).env_clear());
    assert!(demo.stdout.contains("Nothing else failed"), "{demo:?}");

    let spec = canary(&format!(
        "- {{name: home, http: {{url: '{}'}}}}",
        web.url("/")
    ));
    folder.write("root/etc/canaryd/site.yaml", spec);
    let daemon = Daemon::start(service(&folder));
    daemon.await_metrics("a pass", |it| {
        it.value("canaryd_check_success", "") == Some(1.0)
    });
    drop(daemon);

    // systemd's own score of how exposed a service is, from 0 to 100.
    let score = Output::of(
        Command::new(analyze)
            .args(["security", "--offline=true", "--threshold=20"])
            .arg(in_root("lib/systemd/system/canaryd.service")),
    );
    assert_eq!(score.code, 0, "{}", score.stdout);
    assert!(
        !score.stderr.contains("canaryd.service:"),
        "{}",
        score.stderr
    );

    let edited = project_text("packaging/canaryd.default") + "CANARYD_LOCATION=home\n";
    folder.write("root/etc/default/canaryd", &edited);
    dpkg(&folder, "--install canaryd_*.deb");
    assert_eq!(read("etc/default/canaryd"), edited);

    let left = || {
        [
            "usr/bin/canaryd",
            "var/lib/canaryd/history.db",
            "etc/canaryd/site.yaml",
        ]
        .map(|path| in_root(path).exists())
    };
    assert_eq!(left(), [true, true, true]);
    dpkg(&folder, "--remove canaryd");
    assert_eq!(left(), [false, true, true]);
    dpkg(&folder, "--purge canaryd");
    assert_eq!(left(), [false, false, true]);
}
