//! Imports go one way: between the crate's modules, and between the parts of the engine.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::project::project_path;

type Imports = BTreeMap<String, BTreeSet<String>>;

/// For each module directly under `folder`, the names that its code gives after `prefix`.
fn imports(folder: &str, prefix: &str) -> Imports {
    let (root, mut imports) = (project_path(folder), Imports::new());
    let name = regex::Regex::new(&format!(r"{prefix}(\w+)")).unwrap();
    for file in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let path = file.path().strip_prefix(&root).unwrap();
        let is_test = path
            .iter()
            .any(|part| part == "tests" || part == "tests.rs");
        if is_test || path.extension().is_none_or(|ending| ending != "rs") {
            continue;
        }
        let module = path
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        let text = std::fs::read_to_string(file.path()).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let named = name.captures_iter(code).map(|found| found[1].to_owned());
        imports
            .entry(module.to_owned())
            .or_default()
            .extend(named.filter(|it| it != module));
    }
    imports
}

/// What is left when modules that import none of the rest are taken away, again and again.
fn circles(mut imports: Imports) -> Imports {
    loop {
        let left: BTreeSet<String> = imports.keys().cloned().collect();
        imports.retain(|_, imported| !imported.is_disjoint(&left));
        if imports.len() == left.len() {
            return imports;
        }
    }
}

#[test]
fn no_modules_import_each_other() {
    for (folder, prefix) in [
        ("src", "crate::"),
        ("src/engine", "crate::engine::"),
        ("src/engine/compile", "use super::"),
        ("src/engine/run", "use super::"),
        ("src/engine/schedule", "use super::"),
    ] {
        let imports = imports(folder, prefix);
        assert!(
            imports.values().any(|imported| !imported.is_empty()),
            "{folder}"
        );
        assert_eq!(circles(imports), Imports::new(), "{folder}");
    }
}
