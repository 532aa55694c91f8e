//! YAML as people write it, and files that are large.

use serde_json::json;

use crate::harness::{Sandbox, assert_has};

#[test]
fn a_tag_shows_and_every_key_is_a_string() {
    let sandbox = Sandbox::new();
    let text = "bucket: !Ref env\nname: !Join ['-', [a, !Ref b]]\nuser: !ruby/object:User {id: 7}\n\
        core: [!!str 1, !!int '2', ! 3, !!binary aGk=]\nkeys: {200: a, true: b, [1, 2]: c, '<<': {d: 1}}\n";
    sandbox.write("a.yaml", text);
    let mut client = sandbox.serve(&["--profile", "full"]);
    for (query, expected) in [
        ("bucket", r#"{"!Ref":"env"}"#),
        ("name", r#"{"!Join":["-",["a",{"!Ref":"b"}]]}"#),
        ("[.. | .[\"!Ref\"]? | values]", r#"["env","b"]"#),
        ("user.id", "7"),
        ("name[0]", "\"-\""),
        ("core", r#"["1",2,"3",{"!!binary":"aGk="}]"#),
        (".keys", r#"{"200":"a","true":"b","[1,2]":"c","<<":{"d":1}}"#),
        (".keys[\"200\"]", "\"a\""),
    ] {
        let answer = client.call("query", json!({ "path": "a.yaml", "query": query }));
        assert_eq!(answer.ok(), expected, "{query}");
    }
}

#[test]
fn what_libyaml_reads_is_read() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve(&["--profile", "full"]);
    for (text, expected) in [
        ("a: [\n1,\n2\n]\n", r#"{"a":[1,2]}"#),
        ("x:\n  a: [1,\n  2]\n  b: {c: 1,\n d: 2\n}\n", r#"{"x":{"a":[1,2],"b":{"c":1,"d":2}}}"#),
        (
            "x:\n  a: \"one\n  two\"\n  b: 'three\nfour'\n",
            r#"{"x":{"a":"one two","b":"three four"}}"#,
        ),
        ("- \"one\\\ntwo\"\n- [a,\n\tb]\n", r#"["onetwo",["a","b"]]"#),
        (
            "a: {\n\tb: &x [1,\n\t\t!Ref c],\n\td: *x\n}\n",
            r#"{"a":{"b":[1,{"!Ref":"c"}],"d":[1,{"!Ref":"c"}]}}"#,
        ),
        ("a: \"b\"# c\nd: [-, +]#e\n", r#"{"a":"b","d":["-","+"]}"#),
        ("%YAML 1.1\n---\n- 1\n%YAML 1.1\n---\n- 2\n", "[1]\n[2]"),
        // Only the standard allows this one.
        ("- &a.b 1\n- *a.b\n", "[1,1]"),
        ("a:\tb\nc: |\n  text", r#"{"a":"b","c":"text"}"#),
    ] {
        sandbox.write("a.yaml", text);
        assert_eq!(client.call("query", json!({ "path": "a.yaml", "query": "." })).ok(), expected);
        assert_eq!(client.call("diagnostics", json!({})).ok(), "No problems in 1 file.");
    }
}

#[test]
fn a_yaml_file_of_36_mb_is_read() {
    let sandbox = Sandbox::new();
    let item = |id| format!("- id: {id}\n  name: item {id}\n  tags: [a, b]\n");
    sandbox.write("large.yaml", (0..770_000).map(item).collect::<String>()).write("a.json", "{");
    assert!(sandbox.path("large.yaml").metadata().unwrap().len() > 36_000_000);
    let last = sandbox.call("query", json!({ "path": "large.yaml", "query": "[-1].name" }));
    assert_eq!(last.ok(), "\"item 769999\"");
    assert_has(
        &sandbox.call("diagnostics", json!({})).ok(),
        &["1 problem in 2 files", "a.json:1:"],
    );
}

#[test]
fn a_file_whose_values_do_not_fit_in_memory_is_refused_with_the_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", format!("[{}0]", "{},".repeat(5_000_000)));
    sandbox.write("a.toml", format!("a = [{}]", "1,".repeat(2_000_000))).write("b.json", "{");
    for (path, limit) in [("a.json", "limit of 640 MB"), ("a.toml", "limit of 2000000")] {
        let answer = sandbox.call("query", json!({ "path": path, "query": "length" }));
        assert_has(&answer.err(), &["too large", limit]);
    }
    let found = sandbox.call("diagnostics", json!({})).ok();
    assert_has(&found, &["1 problem in 2 files", "b.json:1:", "1 too large"]);
}
