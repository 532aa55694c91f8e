use toolcell_sdk::prelude::*;

/// Count the words in a file.
#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The file to count.
    file_path: String,
}

fn count(args: Arguments) -> Result<String> {
    let text = fs::read_to_string(&args.file_path)?;
    Ok(format!("{} words", text.split_whitespace().count()))
}

plugin![Tool::new("word_count", count).reads_workspace()];

#[cfg(test)]
mod tests;
