//! Files whose encoding has to be guessed.

use serde_json::{Value, json};

use super::{Session, encode, replacing, shown};
use crate::harness::{Client, Sandbox, assert_has};

/// Two characters that are a word in several encodings.
const SHORT: &str = "// 가격\nx = 1\n";
const KOREAN: &str = "설정 파일을 읽고 값을 출력합니다.\n";

fn short(value: &str) -> Vec<u8> {
    encode("euc-kr", &SHORT.replace("x = 1", value))
}

#[test]
fn korean_prose_with_hanja_and_slang_reads_as_korean_and_as_a_guess() {
    let mut session = Session::new();
    for text in [
        "이 도구는 간결(簡潔)한 문법과 명료(明瞭)한 구조로 여러 분야에서 널리 쓰이는 언어입니다.\n\
         처음 배우는 사람도 금방 익힐 수 있습니다.\n☆ㅋㅋㅋ 날아라 ㅤㅆㅠㅤㅤㅆㅠㅤ~ 그런거 없다.\n",
        "똠얌꿍 먹으러 갈래?\n\n㉯도 ⓔ거 좋아햏 ! ! ㅠ.ㅠ\n서울 女高 앞에서 만나 ☆ 뷁 ♡\n우리 家족은 내일 와요\n",
    ] {
        let answer = session.on_file("read", "a", encode("euc-kr", text), json!({})).0.ok();
        assert_has(&answer, &text.lines().collect::<Vec<_>>());
        assert_has(&answer, &["EUC-KR (a ", "guess"]);
    }
    let info = session.on_file("file_info", "a", encode("euc-kr", KOREAN), json!({})).0.ok();
    assert_has(&info, &["encoding: EUC-KR (a guess, runner-up "]);
    let doubtful = session.on_file("read", "a", short("x"), json!({})).0.ok();
    assert_has(&doubtful, &["(a doubtful guess, runner-up "]);
    let named = session.call("read", json!({ "file_path": "a", "encoding": "euc-kr" })).ok();
    assert_has(&named, &["가격", "; EUC-KR;"]);
}

#[test]
fn no_tool_writes_new_text_on_a_doubtful_guess() {
    let mut session = Session::new();
    // Every Chinese, Japanese and Korean encoding has these, each under other codes.
    let calls: [(&str, Value); 6] = [
        ("edit", replacing("x = 1", "x = 大小")),
        ("multiedit", json!({ "edits": [{ "start_line": 2, "new_string": "x = 大小" }] })),
        ("patch", json!({ "patch": "@@ -2 +2 @@\n-x = 1\n+x = 大小\n" })),
        ("write", json!({ "content": "x = 大小\n" })),
        ("convert_encoding", json!({ "to_encoding": "utf-8" })),
        ("regexreplace", json!({ "pattern": "1", "replacement": "大小" })),
    ];
    for (tool, mut arguments) in calls {
        let (answer, after) = session.on_file(tool, "a", short("x = 1"), arguments.clone());
        assert_has(&answer.err(), &["doubtful guess", "`encoding`", "EUC-KR: // 가격", "GBK: "]);
        assert_eq!(after, short("x = 1"), "{tool}");

        let expected = match tool {
            "write" => encode("euc-kr", "x = 大小\n"),
            "convert_encoding" => SHORT.into(),
            _ => short("x = 大小"),
        };
        session.sandbox.write("set/.editorconfig", "[*]\ncharset = euc-kr\n");
        let (answer, after) = session.on_file(tool, "set/a", short("x = 1"), arguments.clone());
        assert_eq!(shown(&after), shown(&expected), "{tool}: {}", answer.text);
        arguments["encoding"] = "euc-kr".into();
        let (answer, after) = session.on_file(tool, "a", short("x = 1"), arguments);
        assert_eq!(shown(&after), shown(&expected), "{tool}: {}", answer.text);
    }
    assert_eq!(session.on_file("edit", "a", short("x = 1"), replacing("1", "2")).1, short("x = 2"));
}

#[test]
fn the_text_that_is_replaced_shows_the_encoding() {
    for (label, old, new) in [
        ("euc-kr", "가격", "大小"),
        ("gbk", "价格", "大小"),
        ("big5", "價格", "大小"),
        ("euc-jp", "価格", "大小"),
        ("koi8-r", "цена", "вес"),
        ("windows-1251", "цена", "вес"),
        ("windows-1250", "fő", "idő űr"),
        ("windows-1257", "eilutė", "žodį"),
    ] {
        let mut session = Session::new();
        let file = |word: &str| encode(label, &format!("// {word}\n"));
        let both = format!("{old} {new}");
        for (tool, arguments) in [
            ("edit", replacing(old, &both)),
            ("multiedit", json!({ "edits": [replacing(old, &both)] })),
            ("patch", json!({ "patch": format!("@@\n-// {old}\n+// {both}\n") })),
        ] {
            let (answer, after) = session.on_file(tool, "a", file(old), arguments);
            assert_eq!(shown(&after), shown(&file(&both)), "{tool} {label}: {}", answer.text);
        }
        let content = format!("// {old}\n{new}\n");
        let (answer, after) =
            session.on_file("write", "a", file(old), json!({ "content": content }));
        assert_eq!(shown(&after), shown(&encode(label, &content)), "{label}: {}", answer.text);
    }
}

#[test]
fn neighbours_decide_if_they_agree() {
    let mut session = Session::new();
    session.sandbox.write("d/long", encode("euc-kr", KOREAN)).write("d/new", KOREAN);
    let add = || replacing("1", "大小");
    assert_eq!(session.on_file("edit", "d/a", short("1"), add()).1, short("大小"));
    assert_has(&session.on_file("read", "d/a", short("1"), json!({})).0.ok(), &["가격", "a guess"]);
    session.sandbox.write("d/other", encode("gbk", "我们读取配置文件并且显示它的值。"));
    assert_has(&session.on_file("edit", "d/a", short("1"), add()).0.err(), &["doubtful"]);
}

#[test]
fn the_locale_decides_only_what_is_in_doubt() {
    for locale in ["ko_KR.UTF-8", "ko_KR.eucKR"] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&["--profile", "full"]);
        command.env("LANG", locale);
        let mut session = Session { client: Client::connect(command), sandbox };
        assert_eq!(
            session.on_file("edit", "a", short("1"), replacing("1", "大小")).1,
            short("大小")
        );
        let japanese = "設定ファイルを読み込んで、値を表示します。";
        let read = session.on_file("read", "a", encode("euc-jp", japanese), json!({})).0.ok();
        assert_has(&read, &[japanese]);
    }
}

#[test]
fn a_file_that_names_its_encoding_is_read_and_written_in_it() {
    let mut session = Session::new();
    for (label, head, word) in [
        ("iso-8859-15", "#!/usr/bin/python\n# -*- coding: iso-8859-15 -*-", "€"),
        ("koi8-r", "<?xml version=\"1.0\" encoding=\"KOI8-R\"?>", "да"),
        ("big5", "<!DOCTYPE html>\n<meta charset=big5>", "值"),
        (
            "euc-kr",
            "msgid \"\"\nmsgstr \"\"\n\"Content-Type: text/plain; charset=EUC-KR\\n\"",
            "값",
        ),
    ] {
        for old in [word, "plain"] {
            let file = |new: &str| encode(label, &format!("{head}\n{old}\n{new}\n"));
            let (answer, after) =
                session.on_file("edit", "a", file("HERE"), replacing("HERE", word));
            assert_eq!(shown(&after), shown(&file(word)), "{label}: {}", answer.text);
            assert!(!answer.text.contains("guess"), "{}", answer.text);
        }
    }
    let content = "# coding: utf-8\né\n";
    let (_, after) =
        session.on_file("write", "a", "# coding: latin-1\n", json!({ "content": content }));
    assert_eq!(after, content.as_bytes());
}

#[test]
fn a_latin_file_takes_letters_on_which_its_rivals_agree() {
    let (answer, after) =
        Session::new().on_file("edit", "a", b"f\xFCr x\n", replacing("x", "ändern"));
    assert_eq!(shown(&after), shown(b"f\xFCr \xE4ndern\n"), "{}", answer.text);
}

#[test]
fn invalid_bytes_are_mentioned() {
    let read = Session::new().on_file("read", "a", b"\xC3\xA9\xC3\xA9 \xFF\n", json!({})).0.ok();
    assert_has(&read, &["not valid UTF-8"]);
}
