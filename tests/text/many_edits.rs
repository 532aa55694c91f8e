//! `multiedit` with so many edits of one file that it cannot afford a pass over the file for each.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Session, encode, replacing, shown};
use crate::harness::assert_has;

/// A pass over this file for each edit would be 80 GB, which outlasts the call's time limit.
#[test]
fn twenty_thousand_edits_of_every_kind_in_a_large_file() {
    const COUNT: usize = 20_000;
    let filler = "設定ファイルを読み込んで、値を表示します。".repeat(3);
    let file = |value: &str| {
        let block = |n| format!("begin {n}.\r\n\t{value} {n}.\r\nend\r\n// {filler}\r\n");
        encode("shift_jis", &(0..COUNT).map(block).collect::<String>())
    };
    let edit = |n: usize| {
        let new = format!("\t値 {n}.");
        match n % 4 {
            0 => replacing(&format!("old {n}."), new.trim()),
            1 => replacing(&format!("    old {n}.\nend"), &format!("    値 {n}.\nend")),
            2 => json!({ "start_line": 4 * n + 2, "new_string": new }),
            _ => json!({ "after": format!("begin {n}."), "before": "end", "new_string": new }),
        }
    };
    let edits: Vec<Value> = (0..COUNT).map(edit).collect();
    let (answer, after) =
        Session::new().on_file("multiedit", "a", file("old"), json!({ "edits": edits }));
    assert_has(&answer.ok(), &["20000 replacements"]);
    assert!(after == file("値"));
}

#[test]
fn a_file_of_one_huge_line_states_its_limit() {
    let edits = vec![replacing("a", "b"); 3000];
    let before = "x".repeat(2 << 20);
    let (answer, _) = Session::new().on_file("multiedit", "a", before, json!({ "edits": edits }));
    assert_has(&answer.err(), &["at most 2048 edits"]);
}

#[test]
fn many_edits_in_one_call_do_what_they_do_in_a_call_each() {
    let mut session = Session::new();
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let end = rng.choice(["\n", "\r\n"]).unwrap();
        let line = |rng: &mut Rng| match rng.u8(..8) {
            0 => rng.choice(["", "}", "    }", "“e\u{301}”"]).unwrap().to_owned(),
            _ => format!("{}word {} ", "    ".repeat(rng.usize(..2)), rng.u16(..300)),
        };
        let lines: Vec<String> = (0..150).map(|_| line(&mut rng)).collect();
        // The stray byte must stay, whatever is changed round it.
        let before = [b"\xEF\xBB\xBFa \xFF b\n", lines.join(end).as_bytes()].concat();
        session.sandbox.write("each", &before);
        let (mut edits, mut failing) = (Vec::new(), None);
        while edits.len() < 40 {
            let text = String::from_utf8_lossy(&session.sandbox.bytes("each")).into_owned();
            let lines: Vec<&str> = text.trim_start_matches('\u{FEFF}').lines().collect();
            let start = rng.usize(..lines.len() + 8).saturating_sub(4).min(lines.len() - 1);
            let old = lines[start..lines.len().min(start + rng.usize(1..4))].join("\n");
            let new = format!("{}\n{}", line(&mut rng), line(&mut rng));
            let edit = match rng.u8(..8) {
                0 => replacing(&format!("{old}\n"), ""),
                1 => replacing(&old.replace("    ", "\t"), &new),
                2 => json!({ "old_string": old.trim(), "new_string": new, "replace_all": true }),
                3 => json!({ "after": lines[start], "new_string": new }),
                4 => json!({ "before": lines[start], "new_string": new }),
                5 => json!({ "after": lines[start], "before": "word", "new_string": new }),
                6 => replacing(&format!("\n{old}"), " joined"),
                _ => replacing(&old, &format!("{old} more")),
            };
            let answer =
                session.call("multiedit", json!({ "file_path": "each", "edits": [&edit] }));
            failing = answer.is_error.then(|| (edits.len(), edit.clone(), answer.text)).or(failing);
            edits.extend((!answer.is_error).then_some(edit));
        }
        let (answer, after) =
            session.on_file("multiedit", "all", &before, json!({ "edits": edits }));
        assert_eq!(shown(&after), shown(&session.sandbox.bytes("each")), "{seed}: {}", answer.text);

        let (position, edit, error) = failing.unwrap();
        edits.insert(position, edit);
        let (answer, _) = session.on_file("multiedit", "each", &before, json!({ "edits": edits }));
        let cause = error.split_once("changed): ").unwrap().1;
        assert_has(&answer.err(), &[&format!("edit {} of", position + 1), cause]);
    }
}

#[test]
fn replace_all_says_when_it_leaves_looser_matches() {
    let arguments = json!({ "old_string": "a\nb", "new_string": "c", "replace_all": true });
    let (answer, after) = Session::new().on_file("edit", "a", "a\nb\na \nb\n", arguments);
    assert_has(&answer.ok(), &["1 replacement", "left 1 other place"]);
    assert_eq!(after, b"c\na \nb\n");
}
