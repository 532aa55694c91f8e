//! Answers to writes. Every write is reported within the output budget, or is not made.

use toolcell_sdk::prelude::*;
use toolcell_sdk::serde_json::{Value, json};

/// The longest receipt in a batch, and what goes round them all.
const RECEIPT_CHARS: usize = 110;
const FRAME_CHARS: usize = 50;

pub fn require_room(writes: usize) -> Result<()> {
    let needed = FRAME_CHARS + writes * RECEIPT_CHARS;
    if context::output_budget() < needed {
        return Err(Error::Limit(format!(
            "Nothing was written: the receipts need max_output_chars of {needed}."
        )));
    }
    Ok(())
}

pub fn fits(answer: &Value) -> bool {
    toolcell_sdk::cost::cost(&answer.to_string()) <= context::output_budget()
}

pub fn output(answer: &Value) -> Output {
    Output::new(answer.to_string()).with_json(answer)
}

/// The whole note if it fits, or else its receipt.
pub fn single(note: Value, receipt: Value) -> Output {
    output(if fits(&note) { &note } else { &receipt })
}

/// One receipt for each item. The reasons for failures get what room is left.
pub fn batch(outcomes: &[Result<Value>]) -> Output {
    let failed = outcomes.iter().filter(|outcome| outcome.is_err()).count();
    let mut reason_chars = 1024;
    loop {
        let receipt = |(index, outcome): (usize, &Result<Value>)| {
            let mut receipt = json!({ "index": index, "ok": outcome.is_ok() });
            match outcome {
                Ok(fields) => {
                    fields
                        .as_object()
                        .into_iter()
                        .flatten()
                        .for_each(|(name, value)| receipt[name] = value.clone());
                }
                Err(error) => {
                    receipt["error"] =
                        error.message().chars().take(reason_chars).collect::<String>().into()
                }
            }
            receipt
        };
        let results: Vec<Value> = outcomes.iter().enumerate().map(receipt).collect();
        let answer =
            json!({ "committed": outcomes.len() - failed, "failed": failed, "results": results });
        if fits(&answer) || reason_chars == 0 {
            return if failed == 0 { output(&answer) } else { output(&answer).with_exit_code(1) };
        }
        reason_chars /= 2;
    }
}
