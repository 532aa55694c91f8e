"""Runs a real coding agent against a scripted model on loopback: agent.py CLIENT STEPS COMMAND...

STEPS is a JSON list of [tool, arguments]. A tool is toolcell's, unless its name starts with `own:`.
In the arguments, JOB stands for the last job_id and OUTPUT for the last output_id. This prints JSON:
`results` has what the model was shown for each step, and `tools` the names that it was offered.
A subagent of Claude Code follows the steps in its prompt, after the word STEPS.
"""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
Call = tuple[str, Json]


class Script:
    def __init__(self, steps: list[Call]) -> None:
        self.steps = steps
        self.results: list[str] = []
        self.tools: list[str] = []

    def advance(self, results: list[str], tools: list[str], prefix: str) -> Call | None:
        """The call that follows these results. A request with no tools is one of the client's own."""
        if not tools:
            return None
        self.results, self.tools = results, tools
        if len(results) >= len(self.steps):
            return None
        tool, arguments = self.steps[len(results)]
        text = json.dumps(arguments)
        for word, key in (("JOB", "job_id"), ("OUTPUT", "output_id")):
            for found in re.findall(rf"{key}=([\w-]+)", "\n".join(results))[-1:]:
                text = text.replace(f'"{word}"', f'"{found}"')
        return tool.removeprefix("own:") if tool.startswith("own:") else prefix + tool, json.loads(
            text
        )


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return str(content)


def anthropic(script: Script, request: Json) -> list[Json]:
    contents = [it["content"] for it in request["messages"] if isinstance(it["content"], list)]
    blocks = [block for content in contents for block in content]
    results = [text_of(it["content"]) for it in blocks if it["type"] == "tool_result"]
    tools = [tool["name"] for tool in request.get("tools", [])]
    own_steps = re.search(r"STEPS (.*)", text_of(request["messages"][0]["content"]))
    script = Script(json.loads(own_steps[1])) if own_steps else script
    call = script.advance(results, tools, "mcp__toolcell__")
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": "Done."}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{len(results)}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{len(results)}", "type": "message", "role": "assistant", "content": []}
    end = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": message | {"model": request["model"], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(script: Script, request: Json) -> list[Json]:
    """These models call tools from JavaScript. To print a whole result is the costliest way to see it."""
    outputs = [it for it in request["input"] if it.get("type") == "custom_tool_call_output"]
    offers = [it for it in request["input"] if it.get("type") == "additional_tools"]
    tools = re.findall(r"### `(\w+)`", json.dumps(offers)) + ["exec"]
    call = script.advance([text_of(it["output"]) for it in outputs], tools, "mcp__toolcell__")
    done = [{"type": "output_text", "text": "Done."}]
    item: Json = {"type": "message", "role": "assistant", "content": done}
    if call:
        argument = json.dumps(call[1])
        item = {"type": "custom_tool_call", "call_id": f"call_{len(outputs)}", "name": "exec"}
        item["input"] = f"text(await tools.{call[0]}({argument}))"
    response = {"id": f"resp_{len(outputs)}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def google(script: Script, request: Json) -> list[Json]:
    parts = [part for content in request["contents"] for part in content["parts"]]
    responses = [it["functionResponse"]["response"] for it in parts if "functionResponse" in it]
    results = ["\n".join(map(str, response.values())) for response in responses]
    groups = [tool.get("functionDeclarations", []) for tool in request.get("tools", [])]
    call = script.advance(
        results, [it["name"] for group in groups for it in group], "mcp_toolcell_"
    )
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Done."}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


def serve(script: Script) -> str:
    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            path = self.path.split("?")[0]
            apis = {"/messages": anthropic, "/responses": openai, ":streamGenerateContent": google}
            api = next((api for end, api in apis.items() if path.endswith(end)), None)
            if not api:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in api(script, request):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def main() -> None:
    client, steps, *command = sys.argv[1:]
    script = Script(json.loads(steps))
    url = serve(script)
    provider = f'model_providers.script={{name="script",base_url="{url}/v1",wire_api="responses"}}'
    flags, variables = {
        "claude": (["--print"], {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none"}),
        "codex": (["-c", provider, "-c", "model_provider=script"], {}),
        "gemini": (["--prompt"], {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "none"}),
    }[client]
    command += [*flags, "Do the task."]
    ran = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    said = ran.stdout + ran.stderr
    print(json.dumps({"results": script.results, "tools": script.tools, "said": said}))


if __name__ == "__main__":
    main()
