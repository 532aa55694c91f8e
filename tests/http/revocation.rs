//! What ends when a token stops being good.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::TOKENS;
use crate::harness::{Sandbox, eventually};

#[test]
fn streams_calls_and_jobs_end_with_their_token() {
    let endings: [fn(&Sandbox); 5] = [
        |sandbox| {
            sandbox.write(TOKENS, "{");
        },
        |sandbox| {
            let open = std::fs::Permissions::from_mode(0o644);
            std::fs::set_permissions(sandbox.path(TOKENS), open).unwrap();
        },
        |sandbox| std::fs::remove_file(sandbox.path(TOKENS)).unwrap(),
        |sandbox| drop(sandbox.run(&["token", "ci", "--revoke"]).ok()),
        |sandbox| {
            sandbox.write(TOKENS, sandbox.text(TOKENS).replace("coding", "readonly"));
        },
    ];
    for end in endings {
        let sandbox = Sandbox::new();
        sandbox.registry("[defaults]\nlimits.yield_after_sec = 600");
        let server = sandbox.serve_http(sandbox.http_command(&[]));
        let token = sandbox.token(&["ci", "--profile", "coding"]);
        let (stateless, in_session) = (server.stateless(&token), server.connect(&token));
        let listen = json!({ "notifications": { "toolsListChanged": true } });
        let mut stream = BufReader::new(stateless.start("subscriptions/listen", listen));
        assert!(stream.by_ref().lines().any(|line| line.unwrap().contains("acknowledged")));
        let sleep = |mark: &str, background: bool| {
            let args = ["-c".to_owned(), format!("touch {mark}; exec sleep 9999")];
            let arguments = json!({ "command": "sh", "args": args, "background": background });
            json!({ "name": "procexec", "arguments": arguments })
        };
        stateless.request("tools/call", sleep("a", true));
        let calls = [
            stateless.start("tools/call", sleep("b", false)),
            in_session.start("tools/call", sleep("c", false)),
        ];
        eventually("all three run", || ["a", "b", "c"].iter().all(|mark| sandbox.exists(mark)));

        end(&sandbox);
        stream.read_to_end(&mut Vec::new()).expect("the stream ends");
        for mut call in calls {
            call.read_to_end(&mut Vec::new()).expect("the call's stream ends");
        }
        eventually("all three are cancelled", || {
            sandbox.run(&["log"]).ok().matches("cancelled").count() == 3
        });
    }
}
