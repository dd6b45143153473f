"""python ark.py ARK: starts Ark as Positron does, and plays Positron's part.

Each line of input is a JSON request, and gets one line of JSON back:

- {"run": code} starts the code, {"answer": text} answers a readline(), and {"interrupt": true} stops it.
- {"editor": {...}} sets what the editor shows, and {"prompt": text} what is typed in a dialog.
- Every request, {} too, is answered with all that has happened since the last one.
"""

import json
import queue
import subprocess
import sys
import tempfile
import uuid

from jupyter_client import BlockingKernelClient
from jupyter_client.connect import write_connection_file

file, _ = write_connection_file(tempfile.mktemp(".json"), ip="127.0.0.1", key=uuid.uuid4().hex.encode())
options = ["--connection_file", file, "--session-mode", "console", "--log", tempfile.mktemp()]
subprocess.Popen([sys.argv[1], *options, "--", "--interactive"], stdout=sys.stderr)
client = BlockingKernelClient(connection_file=file)
client.load_connection_file()
client.start_channels(hb=False)
client.wait_for_ready(60)
opening = {"comm_id": uuid.uuid4().hex, "target_name": "positron.ui", "data": {}}
client.shell_channel.send(client.session.msg("comm_open", opening))
state = {"editor": None, "prompt": None}


def waiting(get):
    try:
        while True:
            yield get(timeout=0.02)
    except queue.Empty:
        pass


def events() -> dict:
    seen = {"stdout": "", "stderr": "", "asked": [], "calls": [], "plots": 0, "ended": []}
    for message in waiting(client.get_stdin_msg):
        content = message["content"]
        if message["msg_type"] == "input_request":
            seen["asked"].append(content["prompt"])
            continue
        seen["calls"].append(content)
        answers = {"last_active_editor_context": state["editor"], "show_prompt": state["prompt"]}
        reply = {"jsonrpc": "2.0", "id": content.get("id"), "result": answers.get(content["method"])}
        client.stdin_channel.send(client.session.msg("rpc_reply", reply, parent=message))
    seen["ended"] = [
        message["content"]["status"]
        for message in waiting(client.get_shell_msg)
        if message["msg_type"] == "execute_reply"
    ]
    for message in waiting(client.get_iopub_msg):
        kind, content = message["msg_type"], message["content"]
        if kind == "stream":
            seen[content["name"]] += content["text"]
        elif kind == "execute_result":
            seen["stdout"] += content["data"]["text/plain"] + "\n"
        elif kind == "error":
            seen["stderr"] += content["evalue"] + "\n"
        elif kind == "comm_open" and content["target_name"] == "positron.plot":
            seen["plots"] += 1
    return seen


for line in sys.stdin:
    request = json.loads(line) or {}
    state.update((name, request[name]) for name in state.keys() & request.keys())
    if "run" in request:
        client.execute(request["run"], allow_stdin=True, stop_on_error=False)
    if "answer" in request:
        client.input(request["answer"])
    if "interrupt" in request:
        client.control_channel.send(client.session.msg("interrupt_request", {}))
    print(json.dumps(events()), flush=True)
