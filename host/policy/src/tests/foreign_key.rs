//! A key that another crate could declare, since it takes only this crate's public names.

use serde_json::json;

use super::{grant, key_set, registry, rules};
use crate::keys::{Declaration, Effects, Entry, Gate, Gated, Held, Key, List, Side};
use crate::{Document, Effect, Refusal, Request, Role, json_schema};

/// Process ids up to this one.
#[derive(Debug)]
struct UpTo(u32);

impl Entry for UpTo {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| "an entry is a process id".to_owned())
    }

    fn covers(&self, other: &Self) -> bool {
        self.0 >= other.0
    }
}

#[derive(Clone, Copy)]
struct MayAttach;

impl Gate for MayAttach {
    type Value = List<UpTo>;
    type Question<'q> = u32;
    type Answer = Result<(), Refusal>;

    fn judge(held: Held<'_, List<UpTo>>, id: u32) -> Self::Answer {
        held.require_entry(&format!("attach to {id}"), &id.to_string(), |entry| id <= entry.0)
    }
}

static ATTACH: Gated<MayAttach> = Gated::new(Declaration {
    name: "debug.attach",
    side: Side::Allow,
    effects: Effects::Gives(&[Effect::Inspects]),
    gate: MayAttach,
    about: "Processes that the tool may attach to.",
});

const KEYS: &[&Key] = &[ATTACH.key()];
const GIVEN: &str = "[tools.read]\ndebug.attach = ['100']";

#[test]
fn it_is_known_only_to_a_set_that_has_it() {
    let parse = |text: &str, more| {
        Document::parse("a.toml", text.as_bytes(), Role::Registry, &key_set(more))
            .unwrap_err()
            .message
    };
    assert!(parse(GIVEN, &[]).contains("unknown key `debug.attach`"));
    assert!(parse("[defaults]\ndebug.attach = ['x']", KEYS).contains("is a process id"));
    let schema = json_schema(&key_set(KEYS));
    let group = &schema["definitions"]["grant"]["properties"]["debug"];
    assert_eq!(group["properties"]["attach"]["description"], ATTACH.about);
    let asked = json!({ "debug.attach": ["7"] });
    assert!(Request::parse(asked.as_object().unwrap(), &key_set(KEYS)).is_ok());
    assert!(Request::parse(asked.as_object().unwrap(), &key_set(&[])).is_err());
}

#[test]
fn its_gate_refuses_with_advice_and_a_ceiling_narrows_it() {
    let under = |ceiling| grant(&registry(&key_set(KEYS), "", GIVEN, ceiling), "core", "read");
    let (wide, narrow) = (under(""), under("[defaults]\ndebug.attach = ['10']"));
    assert_eq!(wide.ask(&ATTACH, 50), Ok(()));
    let refusal = wide.ask(&ATTACH, 200).unwrap_err();
    assert!(refusal.advice().contains(r#"debug.attach = ["100", "200"]"#), "{refusal}");
    assert!(narrow.ask(&ATTACH, 50).unwrap_err().rule().starts_with("a ceiling sets"));
    let (wide, narrow) = (rules(wide), rules(narrow));
    assert!(wide.covers(&narrow) && !narrow.covers(&wide));
}

#[test]
fn it_never_counts_as_harmless_and_enters_no_profile_that_lacks_its_effect() {
    let registry = registry(&key_set(KEYS), "", GIVEN, "");
    let given = grant(&registry, "core", "read");
    assert!(!given.only_reads() && !given.only_uses_storage());
    for profile in ["readonly", "coding-offline"] {
        let taken = grant(&registry, profile, "read");
        assert!(taken.ask(&ATTACH, 1).is_err() && taken.only_reads(), "{profile}");
    }
}
