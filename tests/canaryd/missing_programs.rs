//! A test that lacks a program is skipped and says how to get it. In CI it fails.

use std::collections::BTreeSet;
use std::process::Command;

use crate::support::binary::{Folder, Output};
use crate::support::programs::{PROGRAMS, Source, source};
use crate::support::project::{project_path, project_text};

/// Runs a page test where the PATH has Chromium and not its driver.
fn without_chromedriver(environment: &[(&str, &str)]) -> Output {
    let folder = Folder::new();
    folder.write("chromium", "");
    Output::of(
        Command::new(std::env::current_exe().unwrap())
            .arg("page::keys_search_and_open")
            .env_clear()
            .env("PATH", folder.path(""))
            .envs(environment.iter().copied()),
    )
}

/// The programs that the Rust files of a folder look for by name.
fn programs_named_in(folder: &str) -> BTreeSet<String> {
    let call = regex::Regex::new(r#"\b(?:program|tool)\("([^"]+)"\)"#).unwrap();
    let mut names = BTreeSet::new();
    for entry in walkdir::WalkDir::new(project_path(folder)) {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(path).unwrap();
            names.extend(call.captures_iter(&text).map(|found| found[1].to_owned()));
        }
    }
    names
}

/// The words of the line of a file that begins with `start`.
fn words_of(file: &str, start: &str) -> Vec<String> {
    let text = project_text(file);
    let line = text
        .lines()
        .find_map(|line| line.trim().strip_prefix(start));
    let words = line.expect(start).split([' ', '=', ')', ';']);
    words.map(str::to_owned).collect()
}

#[test]
fn a_skipped_page_test_names_the_package_of_the_driver() {
    let output = without_chromedriver(&[]);
    let notice = "it needs chromedriver; put it on the PATH (on Debian: `apt-get install chromium-driver`)\n";
    assert!(
        output.code == 0 && output.stderr.starts_with("SKIPPED") && output.stderr.ends_with(notice),
        "{output:?}"
    );
}

#[test]
fn in_ci_a_missing_program_is_a_failure() {
    let output = without_chromedriver(&[("CI", "true")]);
    assert!(
        output.code != 0 && output.stdout.contains("apt-get install chromium-driver"),
        "{output:?}"
    );
}

#[test]
fn make_lab_installs_whatever_it_is_said_to() {
    for (name, source) in PROGRAMS {
        let is_installed = match source {
            Source::Conda(package) => {
                words_of("Makefile", "LAB_PACKAGES :=").contains(&package.to_string())
            }
            Source::Unpacked => words_of("Makefile", "for program in").contains(&name.to_string()),
            Source::Python => project_text("Makefile").contains(&format!("> .lab/bin/{name}")),
            Source::Debian(_) => false,
        };
        let advice = source.to_string();
        assert_eq!(
            advice.contains("make lab"),
            is_installed,
            "{name}: {advice}"
        );
    }
}

#[test]
fn every_program_has_a_source_and_ci_installs_those_of_the_tests() {
    for name in programs_named_in("benches") {
        assert!(source(&name).is_some(), "add {name} to support/programs.rs");
    }
    let installed = words_of(".ci/run", "debian_packages+=(");
    let names = programs_named_in("tests");
    assert!(names.contains("chromedriver") && names.contains("helm"));
    for name in names {
        match source(&name) {
            None => panic!("add {name} to support/programs.rs"),
            Some(Source::Debian(package)) => assert!(
                installed.contains(&package.to_owned()),
                "add {package} to .ci/run"
            ),
            Some(_) => {}
        }
    }
}
