//! Random edits, undos, redos, outside saves and kills from several clients at once.
//!
//! Each change puts a word of its own into one file or into all. Each outside save appends one. So the
//! files say what has survived, and the answers say what must have.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::ids;
use crate::harness::plugins::word_after;
use crate::harness::{Sandbox, assert_has};

const CLIENTS: usize = 3;
const FILES: usize = 3;
const STEPS: usize = 60;

#[derive(Default)]
struct Model {
    /// The word of each acknowledged change, by its id, and the files that it went into.
    changes: BTreeMap<u64, (String, Vec<usize>)>,
    /// Acknowledged undos less redos, by the change's id.
    undone: BTreeMap<u64, i64>,
    /// The same for edits whose server was killed before it answered, which may or may not have landed.
    unanswered: Vec<(String, Vec<usize>)>,
    unanswered_replays: usize,
}

fn edit(random: &mut Rng, client: usize, word: &str) -> (Value, Vec<usize>) {
    let (pattern, file) = (format!("(?m)^client {client}$"), random.usize(..FILES * 2));
    let (path, files) = match file < FILES {
        true => (format!("f{file}"), vec![file]),
        false => (".".to_owned(), Vec::from_iter(0..FILES)),
    };
    (
        json!({ "pattern": pattern, "replacement": format!("client {client}\n{word}"), "path": path }),
        files,
    )
}

fn first_id(answer: &str) -> u64 {
    ids(answer).split([' ', 'u']).next().unwrap().parse().unwrap()
}

fn act(sandbox: &Sandbox, number: usize, mut random: Rng, model: &Mutex<Model>) {
    let start = || {
        let mut client = sandbox.serve(&["--profile", "full"]);
        // Loading a plugin takes longer than a commit, and the kills are meant for commits.
        client.call("undo", json!({ "operation": "list", "steps": 2 })).ok();
        client.call("diff", json!({ "file_a": "f0", "file_b": "f0" })).ok();
        client
    };
    let mut client = start();
    for step in 0..STEPS {
        let word = format!("<edit {number} {step}>");
        let operation = ["edit", "edit", "edit", "undo", "undo", "redo"][random.usize(..6)];
        let (tool, (arguments, files)) = match operation {
            "edit" => ("regexreplace", edit(&mut random, number, &word)),
            _ => ("undo", (json!({ "operation": operation }), Vec::new())),
        };
        let call = client.start_call(tool, arguments);
        if random.usize(..8) == 0 {
            let pending = sandbox.path("../toolcell/state/journal/pending");
            (0..500).take_while(|_| !pending.exists()).for_each(|_| pause(100));
            pause(random.u64(..3000));
            drop(client);
            client = start();
            let mut model = model.lock().unwrap();
            model.unanswered_replays += usize::from(operation != "edit");
            model.unanswered.push((word, files));
            continue;
        }
        let answer = client.answer(call);
        if answer.text.contains("operation=skip") {
            assert_has(&answer.text, &["has changed since"]);
            let id: u64 = word_after(&answer.text, "id=").parse().unwrap();
            client.call("undo", json!({ "operation": "skip", "id": id }));
        } else if answer.is_error {
            let causes = ["there is no change", "was changed by"];
            assert!(causes.iter().any(|cause| answer.text.contains(cause)), "{}", answer.text);
        } else if operation == "edit" {
            let newest = client.call("undo", json!({ "operation": "list", "client": "me" })).ok();
            model.lock().unwrap().changes.insert(first_id(&newest), (word, files));
        } else {
            let mut model = model.lock().unwrap();
            *model.undone.entry(first_id(&answer.text)).or_default() +=
                if operation == "undo" { 1 } else { -1 };
        }
    }
}

fn pause(microseconds: u64) {
    std::thread::sleep(Duration::from_micros(microseconds));
}

fn save_from_outside(
    sandbox: &Sandbox,
    mut random: Rng,
    is_over: &AtomicBool,
) -> Vec<(String, usize)> {
    let mut saves = Vec::new();
    while !is_over.load(Ordering::Relaxed) {
        let (word, file) = (format!("<save {}>", saves.len()), random.usize(..FILES));
        let mut opened =
            File::options().append(true).open(sandbox.path(&format!("f{file}"))).unwrap();
        opened.write_all(format!("{word}\n").as_bytes()).unwrap();
        drop(opened);
        saves.push((word, file));
        pause(random.u64(10_000..80_000));
    }
    saves
}

#[test]
fn no_acknowledged_change_and_no_outside_save_is_lost_and_the_history_never_wedges() {
    let seeds = std::env::var("TOOLCELL_MODEL_SEEDS").map_or(2, |count| count.parse().unwrap());
    (0..seeds).for_each(run);
}

fn run(seed: u64) {
    let (sandbox, model, is_over) =
        (Sandbox::warm(), Mutex::<Model>::default(), AtomicBool::new(false));
    let start: String = (0..CLIENTS)
        .map(|client| format!("client {client}\nabove {client}\nbelow {client}\n"))
        .collect();
    for file in 0..FILES {
        sandbox.write(&format!("f{file}"), &start);
    }
    sandbox.call("undo", json!({ "operation": "list" })).ok();
    let mut random = Rng::with_seed(seed);
    let saves = std::thread::scope(|scope| {
        let (sandbox, model, is_over, outside) = (&sandbox, &model, &is_over, random.fork());
        let saver = scope.spawn(move || save_from_outside(sandbox, outside, is_over));
        let spawn = |number| {
            let random = random.fork();
            scope.spawn(move || act(sandbox, number, random, model))
        };
        let ends = Vec::from_iter((0..CLIENTS).map(spawn)).into_iter().map(|client| client.join());
        let ends = Vec::from_iter(ends);
        is_over.store(true, Ordering::Relaxed);
        ends.into_iter().for_each(|end| end.unwrap());
        saver.join().unwrap()
    });

    let (model, mut client) = (model.into_inner().unwrap(), sandbox.serve(&[]));
    let listed = ids(&client.call("undo", json!({ "operation": "list", "steps": 1000 })).ok());
    let count = |word: &str, file: usize| sandbox.text(&format!("f{file}")).matches(word).count();
    let mut unexplained = 0;
    for (id, (word, files)) in &model.changes {
        let is_undone = listed.split(' ').any(|entry| entry == format!("{id}u"));
        unexplained +=
            usize::from(model.undone.get(id).copied().unwrap_or(0) != i64::from(is_undone));
        for &file in files {
            assert_eq!(
                count(word, file),
                usize::from(!is_undone),
                "seed {seed}: {word}, change {id}, f{file}"
            );
        }
    }
    assert!(unexplained <= model.unanswered_replays, "seed {seed}");
    for (word, files) in &model.unanswered {
        assert!(
            files.iter().all(|&file| count(word, file) == count(word, files[0])),
            "seed {seed}: {word}"
        );
    }
    let assert_saves_are_there = || {
        for (word, file) in &saves {
            assert_eq!(count(word, *file), 1, "seed {seed}: {word}");
        }
    };
    assert_saves_are_there();
    assert_eq!(sandbox.snapshot("").len(), FILES, "seed {seed}: a temporary file is left");
    assert!(
        model.changes.len() > STEPS / 2 && !model.undone.is_empty() && !model.unanswered.is_empty()
    );

    // Following each refusal's advice leads to the start of the history, and still loses no save.
    loop {
        let answer = client.call("undo", json!({ "client": "all" }));
        if answer.text.contains("there is no change to undo") {
            break;
        } else if answer.is_error {
            let id: u64 = word_after(&answer.text, "id=").parse().unwrap();
            client.call("undo", json!({ "operation": "skip", "id": id })).ok();
        }
    }
    assert_saves_are_there();
}
