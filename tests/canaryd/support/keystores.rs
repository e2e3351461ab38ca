//! Certificates in binary containers: those of the real openssl, and Java's.

use std::path::PathBuf;
use std::process::Command;

use super::binary::{Folder, Output};
use super::lab::program;
use super::pki::Issued;

pub struct Openssl(PathBuf);

impl Openssl {
    pub fn find() -> Option<Openssl> {
        program("openssl").map(Openssl)
    }

    /// What a command line writes. It may read `in.pem`, which holds `pem`.
    #[track_caller]
    pub fn convert(&self, pem: &str, line: &str) -> Vec<u8> {
        let folder = Folder::new();
        folder.write("in.pem", pem);
        let mut command = Command::new(&self.0);
        command.current_dir(folder.path(""));
        let output = Output::of(command.args(line.split_whitespace()).args(["-out", "out"]));
        assert_eq!(output.code, 0, "{line}: {}", output.stderr);
        std::fs::read(folder.path("out")).unwrap()
    }

    /// The key and the chain. `options` are those of `openssl pkcs12 -export`.
    #[track_caller]
    pub fn pkcs12(&self, issued: &Issued, password: &str, options: &str) -> Vec<u8> {
        let line = format!("pkcs12 -export -in in.pem -passout pass:{password} {options}");
        self.convert(&format!("{}{}", issued.key, issued.chain), &line)
    }
}

pub enum JavaEntry<'a> {
    Trusted(&'a Issued),
    /// A private key's chain.
    Key(&'a [&'a Issued]),
}

/// A JKS file with these aliases. Its keys and its checksum are filler, which canaryd passes over.
pub fn jks(entries: &[(&str, JavaEntry)]) -> Vec<u8> {
    let number = |number: usize| (number as u32).to_be_bytes().to_vec();
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let blob = |bytes: &[u8]| [&number(bytes.len()), bytes].concat();
    let certificate = |issued: &Issued| [text("X.509"), blob(&issued.der())].concat();
    let mut parts = vec![number(0xfeed_feed), number(2), number(entries.len())];
    for (alias, entry) in entries {
        let head = |tag| [number(tag), text(alias), vec![0; 8]].concat();
        match entry {
            JavaEntry::Trusted(issued) => parts.extend([head(2), certificate(issued)]),
            JavaEntry::Key(chain) => {
                parts.extend([head(1), blob(&[7; 40]), number(chain.len())]);
                parts.extend(chain.iter().map(|issued| certificate(issued)));
            }
        }
    }
    parts.push(vec![0; 20]);
    parts.concat()
}
