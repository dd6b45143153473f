"""Bedrock's ConverseStream on loopback: bedrock_server.py SECRET_KEY. It prints its port.

botocore, AWS's own SDK, checks each request's shape and signature. The model makes one call, and
then says what it was sent.
"""

import json
import struct
import sys
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import ParamValidationError
from botocore.loaders import Loader
from botocore.model import ServiceModel
from botocore.validate import validate_parameters

SERVICE = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))


def event(kind: str, **fields: Any) -> bytes:
    """One message of an AWS event stream."""
    headers = b"".join(
        bytes([len(name)]) + name.encode() + b"\x07" + struct.pack(">H", len(value)) + value.encode()
        for name, value in [(":event-type", kind), (":content-type", "application/json")]
    )
    body = json.dumps(fields).encode()
    prelude = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))


def reply(request: dict[str, Any]) -> bytes:
    blocks = [block for message in request["messages"] for block in message["content"]]
    results = [block["toolResult"]["content"][0]["text"] for block in blocks if "toolResult" in block]
    if results:
        images, documents = (sum(kind in block for block in blocks) for kind in ["image", "document"])
        start = b""
        delta = {"text": f"I got {results[0].splitlines()[0]}, with {images} image and {documents} document."}
    else:
        start = event("contentBlockStart", contentBlockIndex=0, start={"toolUse": {"toolUseId": "t", "name": "eval_r"}})
        delta = {"toolUse": {"input": json.dumps({"code": "print(6 * 7); plot(1)"})}}
    return (
        event("messageStart", role="assistant")
        + start
        + event("contentBlockDelta", contentBlockIndex=0, delta=delta)
        + event("contentBlockStop", contentBlockIndex=0)
        + event("messageStop", stopReason="end_turn" if results else "tool_use")
        + event("metadata", usage={"inputTokens": 10, "outputTokens": 5})
    )


class Handler(BaseHTTPRequestHandler):
    def is_signed(self, body: bytes) -> bool:
        fields = dict(field.strip().split("=") for field in self.headers["Authorization"].split(" ", 1)[1].split(","))
        key, _, region, service, _ = fields["Credential"].split("/")
        headers = {name: self.headers[name] for name in fields["SignedHeaders"].split(";")}
        # AWS's addresses have no port, so httr2 signs none.
        headers["host"] = "127.0.0.1"
        request = AWSRequest("POST", f"http://{self.headers['Host']}{self.path}", headers, body)
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        signer = SigV4Auth(Credentials(key, sys.argv[1]), service, region)
        wanted = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
        return wanted == fields["Signature"]

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(body)
        try:
            validate_parameters({"modelId": "m", **request}, SERVICE.operation_model("ConverseStream").input_shape)
            fault = None if self.is_signed(body) else "The signature does not match."
        except ParamValidationError as error:
            fault = str(error)
        answer = json.dumps({"message": fault}).encode() if fault else reply(request)
        self.send_response(404 if fault else 200)
        self.send_header("Content-Type", "application/json" if fault else "application/vnd.amazon.eventstream")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
