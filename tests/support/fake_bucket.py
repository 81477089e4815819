"""A script: serves a folder as gs://bucket through Cloud Storage's JSON API, and prints what is taken from it."""

import base64
import hashlib
import json
import os
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlparse

import made
import serving

from wgan.components.images import listing
from wgan.schemas.errors import WganError

TOP = Path(sys.argv[1])
PAGE = 7
downloads = []


def described(name):
    content = (TOP / name).read_bytes()
    return {
        "name": name,
        "size": str(len(content)),
        "md5Hash": base64.b64encode(hashlib.md5(content).digest()).decode(),
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlparse(self.path)
        query, name = (
            {key: value for key, [value] in parse_qs(url.query).items()},
            unquote(url.path.partition("/o/")[2]),
        )
        if not name:
            names = sorted(str(path.relative_to(TOP)) for path in TOP.rglob("*") if path.is_file())
            names, start = (
                [each for each in names if each.startswith(query.get("prefix", ""))],
                int(query.get("pageToken", 0)),
            )
            more = {"nextPageToken": str(start + PAGE)} if start + PAGE < len(names) else {}
            self.reply(200, json.dumps({"items": list(map(described, names[start : start + PAGE])), **more}).encode())
        elif not (TOP / name).is_file():
            self.reply(404, b"{}")
        elif query.get("alt") != "media":
            self.reply(200, json.dumps(described(name)).encode())
        else:
            downloads.append(name)
            first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
            part = (TOP / name).read_bytes()[int(first) : int(last) + 1 if last else None]
            self.reply(206 if part else 416, part)

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


with serving.running(Handler) as address:
    os.environ["STORAGE_EMULATOR_HOST"] = address
    listing.list_collection(made.settings("gs://bucket/photos"))
    result = {"downloads_to_list": len(downloads)}
    for name in sys.argv[2:]:
        try:
            result[name] = {image.hex(): label for image, label in made.Taken(f"gs://bucket/{name}").found.items()}
        except WganError as error:
            result[name] = str(error)
    print(json.dumps(result))
