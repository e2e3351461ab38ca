//! Each file in `tests/cases/invalid/` is refused with the text in the `.stderr` file beside it.
//! `UPDATE_CASES=1 cargo test cases` writes those files anew.

use std::fs;
use std::path::Path;

use crate::support::binary::Folder;

#[test]
fn invalid_specs_are_refused_in_the_expected_words() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/invalid");
    let specs: Vec<_> = (fs::read_dir(cases).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "yaml")
        })
        .collect();
    assert!(!specs.is_empty());
    let differences: String = specs.iter().filter_map(|spec| difference(spec)).collect();
    assert!(differences.is_empty(), "{differences}");
}

fn difference(spec: &Path) -> Option<String> {
    let name = spec.file_name().unwrap().to_str().unwrap();
    let folder = Folder::new();
    folder.write(name, fs::read(spec).unwrap());
    let output = folder.canaryd(&["validate", name]);
    assert_eq!((output.code, &*output.stdout), (2, ""), "{name}");

    let beside = spec.with_extension("stderr");
    if std::env::var_os("UPDATE_CASES").is_some() {
        fs::write(&beside, &output.stderr).unwrap();
    }
    let (expected, found) = (
        fs::read_to_string(beside).unwrap_or_default(),
        output.stderr,
    );
    (found != expected).then(|| format!("\n{name} should give\n{expected}\nbut gave\n{found}"))
}
