//! Each module of the library uses only those that `lib.rs` lists below it, and no files use each
//! other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn files(folder: &Path) -> Vec<PathBuf> {
    if !folder.is_dir() {
        return vec![folder.with_extension("rs")];
    }
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn no_module_uses_one_above_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(src.join("lib.rs")).unwrap();
    let layers: Vec<&str> = lib
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    assert_eq!((layers.first(), layers.last()), (Some(&"cli"), Some(&"host")));
    for (depth, layer) in layers.iter().enumerate() {
        for file in files(&src.join(layer)) {
            let text = fs::read_to_string(&file).unwrap();
            assert!(!text.contains("crate::{"), "{file:?} hides which layers it uses");
            for above in &layers[..depth] {
                assert!(!text.contains(&format!("crate::{above}")), "{file:?} uses {above}");
            }
        }
    }
}

type Module = Vec<String>;

/// Each source file but the unit tests, by its module's path.
fn modules(src: &Path) -> BTreeMap<Module, String> {
    let mut modules = BTreeMap::new();
    for file in files(src) {
        let path = file.strip_prefix(src).unwrap().with_extension("");
        let parts = path.iter().map(|part| part.to_str().unwrap().to_owned());
        let module: Module = parts.filter(|part| part != "mod").collect();
        if !module.contains(&"tests".to_owned()) {
            let text = fs::read_to_string(&file).unwrap();
            modules.insert(module, text.split("#[cfg(test)]\nmod tests {").next().unwrap().into());
        }
    }
    modules
}

/// The paths that a file's `use` lines name, from the crate's root.
fn imports(module: &Module, text: &str) -> Vec<Module> {
    let mut paths = Vec::new();
    let statements = text.replace("\npub use ", "\nuse ");
    for statement in statements.split("\nuse ").skip(1) {
        let statement: String = statement.split(';').next().unwrap().split_whitespace().collect();
        let (start, items) = statement.split_once('{').unwrap_or((&statement, ""));
        for item in items.trim_end_matches([',', '}']).split(',') {
            let mut path = module.clone();
            for part in format!("{start}{item}").split("::") {
                match part {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" => {}
                    name => path.push(name.to_owned()),
                }
            }
            if ["crate", "super", "self"].iter().any(|own| start.starts_with(own)) {
                paths.push(path);
            }
        }
    }
    paths
}

#[test]
fn no_files_use_each_other() {
    let modules = modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let file_of = |path: Module| modules.keys().rfind(|module| path.starts_with(module));
    let mut uses: BTreeMap<&Module, BTreeSet<&Module>> = BTreeMap::new();
    for (module, text) in &modules {
        let used = imports(module, text).into_iter().filter_map(file_of);
        uses.insert(module, used.filter(|used| *used != module).collect());
    }
    assert!(uses.values().flatten().count() > 500);
    // A file that uses none, or that none uses, is in no circle.
    loop {
        let left = uses.clone();
        uses.retain(|module, used| {
            used.iter().any(|one| left.contains_key(one))
                && left.values().any(|used| used.contains(module))
        });
        if uses.len() == left.len() {
            break;
        }
    }
    let circles: Vec<String> = uses.keys().map(|module| module.join("/")).collect();
    assert!(circles.is_empty(), "{circles:?}");
}
