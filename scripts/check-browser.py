"""Exports a model as .onnx and .tflite, and draws one image with each in Chromium. Needs npm and chromium.

python scripts/check-browser.py MODEL_FOLDER
"""

import functools
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from wgan import pipeline
from wgan.trainer import bitmaps

PACKAGES = ["onnxruntime-web@1.23", "@litertjs/core@2.5"]
PAGE = """<script type="importmap">
{"imports": {"@litertjs/wasm-utils": "/node_modules/@litertjs/wasm-utils/dist/index.js"}}
</script>"""
DRAW = {
    "g.onnx": """async ({latent, classIndex}) => {
        const ort = await import("/node_modules/onnxruntime-web/dist/ort.wasm.min.mjs");
        const inputs = {latent: new ort.Tensor(new Float32Array(latent), [1, latent.length])};
        if (classIndex !== null) inputs.class_index = new ort.Tensor(new Int32Array([classIndex]), [1]);
        const session = await ort.InferenceSession.create("/g.onnx");
        return [...(await session.run(inputs)).images.data];
    }""",
    "g.tflite": """async ({latent, classIndex}) => {
        const lite = await import("/node_modules/@litertjs/core/dist/index.js");
        await lite.loadLiteRt("/node_modules/@litertjs/core/wasm/");
        const inputs = {latent: new lite.Tensor(new Float32Array(latent), [1, latent.length])};
        if (classIndex !== null) inputs.class_index = new lite.Tensor(new Int32Array([classIndex]), [1]);
        const model = await lite.loadAndCompile("/g.tflite", {accelerator: "wasm"});
        return [...await (await model.run("serving_default", inputs)).images.data()];
    }""",
}


def main(model_folder: str, folder: str) -> None:
    subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, *PACKAGES], check=True)
    Path(folder, "index.html").write_text(PAGE)
    model = pipeline.load(model_folder)
    [latent], labels = model.latents(np.array([7]), [""])
    inputs = {"latent": latent.tolist(), "classIndex": model.labels.index(labels[0]) if model.labels else None}
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        for name, script in DRAW.items():
            pipeline.export(None, Path(folder, name), model=model_folder)
            image = np.array(page.evaluate(script, inputs), np.uint8).reshape(1, *model.shape.dims)
            print(f"{name} is within {(levels := bitmaps.levels_apart(image, model.sample(1, seed=7)))} levels.")
            assert levels <= 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], scratch)
