//! The top-level modules of the policy and the runtime import each other in one direction only.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::harness::{Sandbox, repository};

/// The names and punctuation of some Rust, without its line comments.
fn tokens(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let code = text.lines().map(|line| line.split_once("// ").map_or(line, |(code, _)| code));
    let code = code.filter(|line| !line.trim_start().starts_with("//"));
    let spaced = code.flat_map(|line| line.chars().chain([' '])).flat_map(|letter| {
        let gap = (!letter.is_alphanumeric() && letter != '_').then_some(' ');
        [gap, Some(letter), gap].into_iter().flatten()
    });
    spaced.collect::<String>().split_whitespace().map(str::to_owned).collect()
}

/// The first name of the path that starts here, or of each path in a group.
fn first_names(tokens: &[String]) -> Vec<&str> {
    if tokens[0] != "{" {
        return vec![&tokens[0]];
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for pair in tokens.windows(2) {
        depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        match (depth, pair[0].as_str()) {
            (0, _) => break,
            (1, "{" | ",") => names.push(pair[1].as_str()),
            _ => {}
        }
    }
    names
}

/// What a module's file, and those below it, name in the crate's root. It is `depth` levels down.
fn named_in_root(module: &Path, depth: usize, found: &mut BTreeSet<String>) {
    let file = module.with_extension("rs");
    let tokens = if file.exists() { tokens(&file) } else { Vec::new() };
    // Tests at the end of a file may use anything.
    let end = tokens.windows(2).position(|pair| pair == ["mod", "tests"]).unwrap_or(tokens.len());
    let upwards = ["super", ":", ":"].repeat(depth);
    for start in 0..end {
        for prefix in [&["crate", ":", ":"][..], &upwards] {
            if tokens.get(start..start + prefix.len()).is_some_and(|some| some == prefix) {
                found.extend(
                    first_names(&tokens[start + prefix.len()..]).into_iter().map(str::to_owned),
                );
            }
        }
    }
    for entry in fs::read_dir(module).into_iter().flatten() {
        let below = entry.unwrap().path().with_extension("");
        if !below.ends_with("tests") {
            named_in_root(&below, depth + 1, found);
        }
    }
}

/// Each import by a top-level module of one that `lib.rs` declares after it. Every circle has one.
fn imports_of_later_modules(source: &Path) -> Vec<String> {
    let root = tokens(&source.join("lib.rs"));
    let declared = root.windows(3).filter(|three| three[0] == "mod" && three[2] == ";");
    let modules: Vec<&str> =
        declared.map(|three| &*three[1]).filter(|name| *name != "tests").collect();
    assert!(modules.len() > 1, "{} declares no modules", source.display());
    let mut owners: BTreeMap<&str, usize> = BTreeMap::new();
    for statement in root.split(|token| token == ";") {
        let mut path = statement.iter().skip_while(|token| *token != "use");
        let owner = path.find_map(|token| modules.iter().position(|module| module == token));
        let names = path.filter(|token| token.starts_with(|first: char| first.is_alphabetic()));
        owners.extend(names.filter_map(|name| Some((name.as_str(), owner?))));
    }
    owners.extend(modules.iter().enumerate().map(|(index, module)| (*module, index)));
    let mut faults = Vec::new();
    for (index, module) in modules.iter().enumerate() {
        let mut names = BTreeSet::new();
        named_in_root(&source.join(module), 1, &mut names);
        let later = names
            .iter()
            .filter(|name| owners.get(name.as_str()).is_some_and(|owner| *owner > index));
        faults.extend(later.map(|name| format!("{module} uses {name}")));
    }
    faults
}

#[test]
fn each_module_uses_only_those_that_are_declared_before_it() {
    for source in ["host/policy/src", "host/runtime/src"] {
        assert_eq!(imports_of_later_modules(&repository().join(source)), [""; 0], "{source}");
    }
}

#[test]
fn a_circle_is_found_however_it_is_spelt() {
    for (file, code, name) in [
        ("a.rs", "use crate::b::Thing;", "b"),
        ("a.rs", "use crate::{a::{X, Y}, Thing};", "Thing"),
        ("a.rs", "fn f() { super::b::g() }", "b"),
        ("a/inner.rs", "use super::super::Thing;", "Thing"),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .write("lib.rs", "mod a;\nmod b;\npub use b::{Other, Thing};")
            .write("b.rs", "use crate::a;");
        sandbox.write("a.rs", "// crate::b").write(file, code);
        assert_eq!(imports_of_later_modules(&sandbox.path("")), [format!("a uses {name}")]);
    }
}
