//! A real name server, CoreDNS, for the zone `test.`
//!
//! ```text
//! let Some(names) = Names::start("shop A 127.0.0.1\n_https._tcp SRV 0 0 8443 shop") else { return };
//! names.run(&spec);   // or pass `--resolver`, &names.address
//! ```
//!
//! Names under `servfail.test` get SERVFAIL, under `refused.test` REFUSED, and under `silent.test`
//! no answer. Names outside `test.` get NXDOMAIN.

use std::cell::Cell;
use std::net::UdpSocket;
use std::process::{Command, Stdio};
use std::time::Duration;

use hickory_resolver::proto::op::{Message, Query};
use hickory_resolver::proto::rr::{RData, RecordType};

use super::binary::{Folder, Report};
use super::eventually;
use super::lab::{Process, free_port, program};

const COREFILE: &str = "
test:PORT {
  bind 127.0.0.1
  log
  file zone {
    reload 100ms
  }
}
servfail.test:PORT {
  bind 127.0.0.1
  template ANY ANY {
    rcode SERVFAIL
  }
}
refused.test:PORT {
  bind 127.0.0.1
  template ANY ANY {
    rcode REFUSED
  }
}
silent.test:PORT {
  bind 127.0.0.1
  erratic {
    drop 1
  }
}
.:PORT {
  bind 127.0.0.1
  log
  template ANY ANY {
    rcode NXDOMAIN
  }
}
";

pub struct Names {
    /// `127.0.0.1:PORT`
    pub address: String,
    pub port: u16,
    pub process: Process,
    folder: Folder,
    serial: Cell<u32>,
}

impl Names {
    /// `records` are lines of a zone file, relative to `test.`, with a TTL of 60 unless they have
    /// their own. None where CoreDNS is not installed.
    pub fn start(records: &str) -> Option<Names> {
        let (port, folder) = (free_port(), Folder::new());
        folder.write("Corefile", COREFILE.replace("PORT", &port.to_string()));
        folder.write("zone", zone(1, records));
        let mut command = Command::new(program("coredns")?);
        command
            .current_dir(folder.path(""))
            .stdin(Stdio::null())
            .stdout(std::fs::File::create(folder.path("log")).unwrap());
        let names = Names {
            address: format!("127.0.0.1:{port}"),
            port,
            process: Process::start(&mut command),
            folder,
            serial: Cell::new(1),
        };
        names.await_zone();
        Some(names)
    }

    /// Returns once the new records are served.
    pub fn replace(&self, records: &str) {
        self.serial.set(self.serial.get() + 1);
        self.folder.write("zone", zone(self.serial.get(), records));
        self.await_zone();
    }

    /// Runs a spec once, with this as `--resolver`.
    #[track_caller]
    pub fn run(&self, spec: &str) -> Report {
        Folder::with_spec(spec).run(&["--resolver", &self.address])
    }

    /// Waits until it has logged exactly `count` questions for `name`'s records of this type.
    #[track_caller]
    pub fn await_questions(&self, record_type: &str, name: &str, count: usize) {
        eventually(&format!("{count} questions for {name}"), || {
            let log = std::fs::read_to_string(self.folder.path("log")).unwrap();
            let asked = log.matches(&format!("\"{record_type} IN {name}. ")).count();
            (asked == count).then_some(()).ok_or(log)
        });
    }

    fn await_zone(&self) {
        eventually("CoreDNS serving the zone", || match self.served_serial() {
            Some(serial) if serial == self.serial.get() => Ok(()),
            other => Err(format!("the serial {other:?}")),
        });
    }

    fn served_serial(&self) -> Option<u32> {
        let mut question = Message::query();
        question.add_query(Query::query("test.".parse().ok()?, RecordType::SOA));
        let socket = UdpSocket::bind("127.0.0.1:0").ok()?;
        socket.set_read_timeout(Some(Duration::from_secs(1))).ok()?;
        socket.connect(&self.address).ok()?;
        socket.send(&question.to_vec().ok()?).ok()?;
        let mut packet = [0; 512];
        let length = socket.recv(&mut packet).ok()?;
        match Message::from_vec(&packet[..length])
            .ok()?
            .answers
            .pop()?
            .data
        {
            RData::SOA(soa) => Some(soa.serial),
            _ => None,
        }
    }
}

fn zone(serial: u32, records: &str) -> String {
    let records: Vec<_> = records.lines().map(str::trim).collect();
    let records = records.join("\n");
    format!(
        "$ORIGIN test.\n$TTL 60\n@ SOA ns admin {serial} 7200 3600 86400 60\n@ NS ns\n{records}\n"
    )
}
