"""A Hugging Face Hub on 127.0.0.1, with as much of its protocol as the real client needs."""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Hub(ThreadingHTTPServer):
    """`repos` maps `owner/name` (or `datasets/owner/name`) to its files; `commits` keeps every version."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.private, self.commits, self.large, self.requests = {}, {}, {}, {}, []

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def head(self, repo):
        commit = sha256(repr(sorted(self.repos[repo].items())).encode())[:40]
        self.commits[commit] = dict(self.repos[repo])
        return commit

    def python(self, *arguments, home):
        """Run a new process, whose client talks to this Hub and caches in `home`."""
        variables = {"HF_ENDPOINT": self.url, "HF_HOME": str(home), "HF_TOKEN": "hf_test", "HF_HUB_DISABLE_XET": "1"}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=200)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, body=b"", status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def parts(self):
        self.server.requests.append((self.command, self.path))
        return self.server, unquote(urlsplit(self.path).path), self.rfile.read(int(self.headers["Content-Length"] or 0))

    def do_GET(self):
        hub, path, _ = self.parts()
        if found := re.fullmatch(r"/(.+?)/resolve/([^/]+)/(.+)", path):
            repo, revision, name = found.groups()
            if repo not in hub.repos:
                return self.reply({}, 404, X_Error_Code="RepoNotFound")
            commit = hub.head(repo) if revision == "main" else revision
            if commit not in hub.commits:
                return self.reply({}, 404, X_Error_Code="RevisionNotFound")
            if (content := hub.commits[commit].get(name)) is None:
                return self.reply({}, 404, X_Error_Code="EntryNotFound")
            return self.reply(content, ETag=f'"{sha256(content)}"', X_Repo_Commit=commit)
        found = re.match(r"/api/(?:models/|(?=datasets/))((?:datasets/)?[^/]+/[^/]+)(/tree)?", path)
        if not found or found[1] not in hub.repos:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        files = hub.repos[found[1]]
        if found[2]:
            return self.reply(
                [{"type": "file", "path": n, "size": len(c), "oid": sha256(c)[:40]} for n, c in files.items()]
            )
        siblings = [{"rfilename": name} for name in files]
        return self.reply(
            {"id": found[1], "sha": hub.head(found[1]), "private": hub.private.get(found[1]), "siblings": siblings}
        )

    do_HEAD = do_GET

    def do_PUT(self):
        hub, _, body = self.parts()
        hub.large[sha256(body)] = body
        self.reply()

    def do_POST(self):
        hub, path, body = self.parts()
        if path == "/api/repos/create":
            request = json.loads(body)
            repo = f"{request['organization']}/{request['name']}"
            if repo in hub.repos:
                return self.reply({"error": "exists", "url": f"{hub.url}/{repo}"}, 409)
            hub.repos[repo], hub.private[repo] = {}, request.get("private") or request.get("visibility") == "private"
            return self.reply({"url": f"{hub.url}/{repo}"})
        if "/preupload/" in path:
            names = [file["path"] for file in json.loads(body)["files"]]
            modes = {name: "lfs" if name.endswith(".safetensors") else "regular" for name in names}
            return self.reply(
                {"files": [{"path": n, "uploadMode": m, "shouldIgnore": False} for n, m in modes.items()]}
            )
        if path.endswith("/info/lfs/objects/batch"):
            actions = {"actions": {"upload": {"href": f"{hub.url}/upload"}}}
            return self.reply(
                {"transfer": "basic", "objects": [each | actions for each in json.loads(body)["objects"]]}
            )
        if found := re.fullmatch(r"/api/models/(.+)/commit/main", path):
            for line in map(json.loads, body.splitlines()[1:]):
                file = line["value"]
                content = hub.large[file["oid"]] if line["key"] == "lfsFile" else base64.b64decode(file["content"])
                hub.repos[found[1]][file["path"]] = content
            commit = hub.head(found[1])
            return self.reply({"commitUrl": f"{hub.url}/{found[1]}/commit/{commit}", "commitOid": commit})
        return self.reply({}, 200 if path == "/api/validate-yaml" else 404)
