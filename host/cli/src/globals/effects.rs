//! Which of the global flags each command acts on.

use clap::ArgMatches;

/// The flags that decide which tools exist and what they may do.
const POLICY: &[&str] = &["profile", "registry", "ceiling", "tools-dir"];
const POLICY_IN_WORKSPACE: &[&str] =
    &["workspace", "add-dir", "profile", "registry", "ceiling", "tools-dir"];

/// A warning for each of the `typed` flags that the chosen command does not act on.
pub fn warnings(matches: &ArgMatches, typed: &[String]) -> Vec<String> {
    let (mut words, mut arguments) = (Vec::new(), matches);
    while let Some((word, inner)) = arguments.subcommand() {
        words.push(word);
        arguments = inner;
    }
    let has = |flag| matches!(arguments.try_get_one::<bool>(flag), Ok(Some(true)));
    let heeded: &[&str] = match words[..] {
        ["completions"] | ["plugin", "new" | "build" | "inspect"] => &[],
        ["check"] if has("schema") => &[],
        ["token"] if has("list") || has("revoke") => &[],
        ["uninstall"] if !has("project") => &[],
        ["log" | "uninstall"] => &["workspace"],
        ["token"] => &["profile", "registry", "tools-dir"],
        ["plugin", "install"] => &["registry", "ceiling", "tools-dir"],
        ["plugin", "remove"] => &["registry", "tools-dir"],
        ["tools"] | ["plugin", "list"] => POLICY,
        ["check" | "explain" | "doctor"] => POLICY_IN_WORKSPACE,
        _ => return Vec::new(),
    };
    let idle = typed.iter().filter(|flag| !heeded.contains(&flag.as_str()));
    idle.map(|flag| format!("--{flag} has no effect on this `{}` command", words.join(" ")))
        .collect()
}
