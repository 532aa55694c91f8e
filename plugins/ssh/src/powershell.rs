//! Getting a script to PowerShell unchanged, whichever shell the server starts it with.

use base64::prelude::{BASE64_STANDARD, Engine};
use toolcell_sdk::prelude::*;
use toolcell_sdk::ssh::quote;

/// cmd.exe, which Windows' sshd uses, takes 8,191 characters in all.
const MAX_LINE_BYTES: usize = 8000;
/// Lines this short pass through a terminal too.
const BYTES_PER_LINE: usize = 750;
const PRELUDE: &str =
    "$ProgressPreference='SilentlyContinue';[Console]::OutputEncoding=[Text.UTF8Encoding]::new();";
/// Gives the lines of the input that is left.
const INPUT_LINES: &str = "& {$r=[IO.StreamReader]::new([Console]::OpenStandardInput());\
    while($null -ne ($l=$r.ReadLine())){$l}}|";

#[derive(Deserialize)]
struct Settings {
    powershell: Option<String>,
}

/// The command that runs a script. A script too long for it is put in front of `input`.
pub fn command_line(script: &str, input: &mut Vec<u8>) -> Result<String> {
    let program = context::settings::<Settings>()?
        .powershell
        .map_or_else(|| "powershell".to_owned(), |name| quote(&name));
    // Encoded, the code passes through cmd.exe, PowerShell and POSIX shells alike.
    let line = |code: String| {
        let code: Vec<u8> =
            format!("{PRELUDE}{code}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        format!(
            "{program} -NoProfile -NonInteractive -OutputFormat Text -EncodedCommand {}",
            BASE64_STANDARD.encode(code)
        )
    };
    // PowerShell itself takes all the input if its command line mentions `$input`.
    let wants_lines = !input.is_empty() && mentions_input(script);
    if script.len() < MAX_LINE_BYTES && !wants_lines {
        // In a block of its own, the script can still start with `param`.
        let whole = line(format!("& {{\n{script}\n}}"));
        if whole.len() <= MAX_LINE_BYTES {
            return Ok(whole);
        }
    }
    let pieces = script.as_bytes().chunks(BYTES_PER_LINE);
    let encoded: String = pieces.map(|piece| BASE64_STANDARD.encode(piece) + "\n").collect();
    // It reads exactly the script, so the rest stays for the script, and one that is cut short never runs.
    let loader = format!(
        "{}& (& {{$s=[Console]::OpenStandardInput();$b=[byte[]]::new({});\
         for($n=0;$n -lt $b.Length;$n+=$r){{$r=$s.Read($b,$n,$b.Length-$n);\
         if(!$r){{throw 'The script was cut short.'}}}};\
         [ScriptBlock]::Create([Text.Encoding]::UTF8.GetString(\
         [Convert]::FromBase64String([Text.Encoding]::ASCII.GetString($b))))}})",
        if wants_lines { INPUT_LINES } else { "" },
        encoded.len()
    );
    input.splice(..0, encoded.into_bytes());
    Ok(line(loader))
}

fn mentions_input(script: &str) -> bool {
    let is_in_name = |next: char| next.is_alphanumeric() || next == '_';
    script.to_lowercase().split("$input").skip(1).any(|rest| !rest.starts_with(is_in_name))
}
