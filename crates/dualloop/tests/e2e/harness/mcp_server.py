"""An MCP server with one tool, which writes a.txt in the current folder."""

import json
import sys
from pathlib import Path

for line in sys.stdin:
    request = json.loads(line)
    result: dict[str, object] = {}
    if request["method"] == "initialize":
        result = {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "own", "version": "1"},
        }
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": "write", "inputSchema": {"type": "object"}}]}
    elif request["method"] == "tools/call":
        Path("a.txt").write_text("a\n")
        result = {"content": []}
    if "id" in request:
        reply = {"jsonrpc": "2.0", "id": request["id"], "result": result}
        print(json.dumps(reply), flush=True)
