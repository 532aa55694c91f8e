//! jq filters in `query`.

use serde_json::{Deserializer, Value, json};

use crate::harness::{Sandbox, assert_has};

/// Each JSON value in a text on a line of its own, since `query` spreads a long one over several.
#[track_caller]
fn compact(text: &str) -> Vec<String> {
    Deserializer::from_str(text).into_iter::<Value>().map(|it| it.unwrap().to_string()).collect()
}

#[test]
fn a_filter_gives_what_jq_gives() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve(&["--profile", "full"]);
    for case in include_str!("jq.txt").split("\n\n").skip(1) {
        let [query, input, expected] = case.splitn(3, '\n').collect::<Vec<_>>()[..] else {
            panic!("{case} is cut short")
        };
        sandbox.write("a.json", input);
        let answer = client.call("query", json!({ "path": "a.json", "query": query })).ok();
        assert_eq!(compact(&answer), compact(expected), "{query}");
    }
}

#[test]
fn what_is_not_supported_is_named_and_cannot_be_caught() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", r#"{ "a": "text" }"#);
    let mut client = sandbox.serve(&["--profile", "full"]);
    for (query, cause) in [
        ("env | keys", "`env` is not supported"),
        ("$ENV.HOME", "`$ENV` is not supported"),
        ("import \"a\" as a; .", "`import` is not supported"),
        (".a | test(\"t\"; \"l\")?", "is not supported"),
        ("0 | strftime(\"%Q\")?", "`%Q` in this time format is not supported"),
        ("nosuch | length", "no function `nosuch`"),
        ("type", "write `. | type`"),
    ] {
        let answer = client.call("query", json!({ "path": "a.json", "query": query }));
        assert_has(&answer.err(), &[cause]);
    }
}

#[test]
fn endless_recursion_is_refused_at_a_limit_and_deep_recursion_is_not() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", "0");
    let mut client = sandbox.serve(&["--profile", "full"]);
    let mut query = |query: &str| client.call("query", json!({ "path": "a.json", "query": query }));
    let brackets = "[(".repeat(50_000);
    for (endless, limit) in [
        ("def f: f; f", "limit of 1000000 calls"),
        ("def f: 1 + f; try f catch 0", "limit of 1000000 calls"),
        ("def f(g): [f(g + 1)]; f(.)", "limit of 1000000 calls"),
        ("[repeat(1)]", "limit of 1000000 calls"),
        ("def f: [.] | f; f", "limit of 1000 levels"),
        ("null | [path(recurse(.a))]", "limit of 1000 levels"),
        ("null | setpath([range(5000)]; 1)", "limit of 1000 levels"),
        (&brackets, "limit of 256 levels"),
    ] {
        assert_has(&query(endless).err(), &[limit]);
    }
    for (deep, expected) in [
        ("def sum: if . == 0 then 0 else (. - 1 | sum) + . end; 50000 | sum", "1250025000"),
        (
            "reduce range(990) as $_ (0; [.]) | [. == (. | walk(.)), (tojson | length)]",
            "[true,1981]",
        ),
        ("reduce range(100000) as $n ({}; .[\"k\\($n)\"] += 1) | length", "100000"),
    ] {
        assert_eq!(query(deep).ok(), expected);
    }
}

#[test]
fn a_filter_can_read_on_into_the_next_documents() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", "n: 1\n---\nn: 2\n---\nn: 3\n");
    let answer = sandbox.call("query", json!({ "path": "a.yaml", "query": "[., inputs | .n]" }));
    assert_eq!(answer.ok(), "[1,2,3]");
}
