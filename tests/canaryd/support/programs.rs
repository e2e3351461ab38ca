//! The programs that tests and benchmarks run, and where each comes from.

use std::fmt;

pub const PROGRAMS: &[(&str, Source)] = &[
    ("chromedriver", Source::Debian("chromium-driver")),
    ("chromium", Source::Debian("chromium")),
    ("coredns", Source::Conda("coredns")),
    ("curl", Source::Debian("curl")),
    ("dpkg", Source::Debian("dpkg")),
    ("dpkg-shlibdeps", Source::Debian("dpkg-dev")),
    ("etcd", Source::Conda("etcd")),
    ("helm", Source::Conda("kubernetes-helm")),
    ("initdb", Source::Conda("postgresql")),
    ("ip", Source::Debian("iproute2")),
    ("kube-apiserver", Source::Conda("kubernetes-server")),
    (
        "kube-controller-manager",
        Source::Conda("kubernetes-server"),
    ),
    ("kubectl", Source::Conda("kubernetes-client")),
    ("kustomize", Source::Conda("kustomize")),
    ("lab-python", Source::Python),
    ("nginx", Source::Debian("nginx-light")),
    ("openssl", Source::Debian("openssl")),
    ("postgres", Source::Conda("postgresql")),
    ("prometheus", Source::Unpacked),
    ("prometheus-alertmanager", Source::Unpacked),
    ("prlimit", Source::Debian("util-linux")),
    (
        "prometheus-blackbox-exporter",
        Source::Debian("prometheus-blackbox-exporter"),
    ),
    ("promtool", Source::Unpacked),
    ("psql", Source::Conda("postgresql")),
    ("redis-server", Source::Conda("redis-server")),
    ("setpriv", Source::Debian("util-linux")),
    ("systemd-analyze", Source::Debian("systemd")),
    ("tc", Source::Debian("iproute2")),
    ("traefik", Source::Conda("traefik")),
    ("unshare", Source::Debian("util-linux")),
];

#[derive(Clone, Copy)]
pub enum Source {
    /// `make lab` installs this package of conda-forge.
    Conda(&'static str),
    /// `make lab` unpacks Debian's package.
    Unpacked,
    /// `make lab` makes a virtual environment.
    Python,
    /// The user installs this package. `.ci/run` does so for those that tests need.
    Debian(&'static str),
}

pub fn source(program: &str) -> Option<Source> {
    let found = PROGRAMS.iter().find(|(name, _)| *name == program);
    found.map(|(_, source)| *source)
}

/// How to get the program.
impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Source::Conda(package) => write!(
                out,
                "`make lab` installs it (conda-forge's {package}) if micromamba, mamba or conda is on the PATH"
            ),
            Source::Unpacked => out.write_str(
                "on Debian, `make lab` unpacks it after `apt-get update`; elsewhere, put it on the PATH",
            ),
            Source::Python => {
                out.write_str("`make lab` installs it if there is Python 3.10 or later, with venv")
            }
            Source::Debian(package) => write!(
                out,
                "put it on the PATH (on Debian: `apt-get install {package}`)"
            ),
        }
    }
}
