//! Each crate's top-level modules form layers, and import only from those below.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

const MOST_MODULES: usize = 15;
/// Each crate's layers, lowest first, as in docs/architecture.md.
const LAYERS: [(&str, &str); 4] = [
    (
        "core",
        "text base plan list config commit result run learning action view task improve github",
    ),
    (
        "gates",
        "syntax reports build secrets change test_side tamper cheats cleanup check runner requirements clean gate blame",
    ),
    (
        "host",
        "sys git store runs agent sandbox checkout checks worker remote features attempt queue supervisor services",
    ),
    ("dualloop", "exit term cli manual mcp web commands"),
];

fn sources(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let paths = folder.read_dir_utf8().unwrap().map(|entry| entry.unwrap().into_path());
    let below = |path: Utf8PathBuf| if path.is_dir() { sources(&path) } else { vec![path] };
    paths.flat_map(below).filter(|path| path.extension() == Some("rs")).collect()
}

/// The first name of each path that starts at the crate's root, which is `depth` modules up.
fn imports(source: &str, depth: usize) -> BTreeSet<String> {
    let code = source.lines().take_while(|line| *line != "mod tests {");
    let code: String = code.filter(|line| !line.trim_start().starts_with("//")).collect();
    let mut names = BTreeSet::new();
    for root in ["crate::".to_owned(), "super::".repeat(depth)] {
        for rest in code.split(&root).skip(1) {
            let group = rest.strip_prefix('{').and_then(|group| group.split('}').next());
            let paths = group.map_or(vec![rest], |group| group.split(',').collect());
            let first = |path: &str| {
                path.trim_start()
                    .chars()
                    .take_while(|c| c.is_alphanumeric() || *c == '_')
                    .collect::<String>()
            };
            names.extend(paths.into_iter().map(first).filter(|name| !name.is_empty()));
        }
    }
    names
}

#[test]
fn no_import_points_upward() {
    let mut faults = Vec::new();
    for (name, layers) in LAYERS {
        let root = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src");
        let layers: Vec<_> = layers.split(' ').collect();
        assert!(layers.len() <= MOST_MODULES, "{name} has too many top-level modules");
        for file in sources(&root) {
            let path = file.strip_prefix(&root).unwrap().with_extension("");
            let modules: Vec<_> = path.iter().filter(|part| *part != "mod").collect();
            if ["lib", "main"].contains(&modules[0]) || modules.contains(&"tests") {
                continue;
            }
            let layer = layers.iter().position(|it| *it == modules[0]);
            let allowed = &layers[..=layer.unwrap_or_else(|| panic!("{file} is in no layer"))];
            let imports = imports(&fs::read_to_string(&file).unwrap(), modules.len());
            let upward = imports.iter().filter(|import| !allowed.contains(&import.as_str()));
            faults.extend(upward.map(|import| format!("{name}/{path} imports `{import}`")));
        }
    }
    assert!(faults.is_empty(), "these are not from a lower layer: {faults:#?}");
}

#[test]
fn an_import_is_seen_however_it_is_written() {
    let source = "use crate::a::A;\nuse crate::{\n    b,\n    c::C,\n};\nuse super::super::d;\nuse super::e;\n// crate::f\nfn run() { crate::g::run() }";
    assert_eq!(Vec::from_iter(imports(source, 2)), ["a", "b", "c", "d", "g"]);
}
