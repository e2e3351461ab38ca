//! Every spec that README.md and docs/ show is valid.

use serde::Deserialize;
use serde_json::Value;

use crate::support::binary::{Folder, canary, list};
use crate::support::project::{project_files, project_path, yaml_blocks};

/// A step out of its Canary may read a step or a param that is not shown. Nothing else is let pass.
const OUT_OF_CONTEXT: [&str; 3] = [": unknown name ", ": unknown param ", ": unknown step "];

enum Shown {
    Documents,
    Steps,
    Other,
}

fn classify(block: &str) -> Result<Shown, serde_yaml::Error> {
    let documents = serde_yaml::Deserializer::from_str(block).map(Value::deserialize);
    let documents: Vec<Value> = documents.collect::<Result<_, _>>()?;
    let is_ours = |document: &Value| {
        let group = document["apiVersion"].as_str().unwrap_or("canaryd.dev");
        let groups = ["canaryd.dev", "canaries.flanksource.com", "greenhouse.sap"];
        document["metadata"].is_object() && groups.iter().any(|ours| group.starts_with(ours))
    };
    // Named values are lists with a `name` too.
    let is_step = |item: &Value| {
        let sources = ["value", "valueFrom", "expression", "default"];
        item["name"].is_string() && sources.iter().all(|source| item.get(source).is_none())
    };
    Ok(match documents.first().map(list) {
        _ if documents.iter().any(is_ours) => Shown::Documents,
        Some(items) if items.iter().any(is_step) => Shown::Steps,
        _ => Shown::Other,
    })
}

/// None when the block is no spec, and otherwise its errors.
fn errors(block: &str) -> Option<String> {
    let validate = |spec: &str| {
        let output = Folder::with_spec(spec).canaryd(&["validate", "spec.yaml"]);
        if output.code == 0 {
            String::new()
        } else {
            output.stderr
        }
    };
    match classify(block) {
        Err(error) => Some(error.to_string()),
        Ok(Shown::Other) => None,
        Ok(Shown::Documents) => Some(validate(block)),
        Ok(Shown::Steps) => {
            let errors = validate(&canary(block));
            let errors = errors.lines().filter(|line| line.starts_with("spec.yaml"));
            let counts = |line: &&str| !OUT_OF_CONTEXT.iter().any(|words| line.contains(words));
            Some(errors.filter(counts).collect::<Vec<_>>().join("\n"))
        }
    }
}

#[test]
fn every_spec_is_valid() {
    let mut pages = project_files("docs");
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.push(project_path("README.md"));
    let (mut specs, mut faults) = (0, Vec::new());
    for page in pages {
        for (line, block) in yaml_blocks(&std::fs::read_to_string(&page).unwrap()) {
            let Some(errors) = errors(&block) else {
                continue;
            };
            specs += 1;
            if !errors.is_empty() {
                faults.push(format!("{}:{line}:\n{errors}", page.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(specs >= 10, "only {specs} specs were found");
}

#[test]
fn a_fault_in_a_list_of_steps_is_noticed() {
    let step = "- name: get\n  forEach: $(earlier.records)\n  http: {url: $(params.site)}\n";
    assert_eq!(errors(step).unwrap(), "");
    assert!(errors(&step.replace("url", "ulr")).unwrap().contains("ulr"));
}
