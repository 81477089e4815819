"""The server's page in Chromium, and a server that reads its models from a bucket."""

import os
import shutil

import generators
import needs
import pytest
import requests
import serving
import stored
from generators import LABELS
from playwright.sync_api import expect, sync_playwright

from wgan import pipeline
from wgan.pipeline.serving import watcher

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("generators")]
LOADED = "selector => [...document.querySelectorAll(selector)].every(image => image.complete && image.naturalWidth)"
expect.set_options(timeout=60_000)


@pytest.mark.skipif(not shutil.which("chromium") and not os.environ.get("CI"), reason="Needs Chromium.")
def test_the_page_in_chromium_wide_and_narrow(tmp_path):
    settings, asked, errors = stored.settings(tmp_path), [], []
    stored.push(generators.shared(), settings.destination)
    with pipeline.serve(settings, port=0) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(bypass_csp=True)
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        expect(page.locator("h1")).to_have_text("Version 1")
        expect(page.locator("#scores")).to_contain_text("FD-random 1")
        expect(page.locator("h3")).to_have_text(list(LABELS))
        for width, columns in ((1280, 8), (360, 4)):
            page.set_viewport_size({"width": width, "height": 1400})
            page.wait_for_function(LOADED, arg="img")
            assert len({image.bounding_box()["x"] for image in page.locator("#grid img").all()}) == columns
            assert page.evaluate("document.documentElement.scrollWidth") <= width

        page.get_by_title("007, seed\xa02").click()
        page.get_by_title("shoes, seed\xa05").click()
        with page.expect_response(lambda answer: "at=1&" in answer.url) as answer:
            page.locator("#slider").fill("1")
        [expected] = generators.images(generators.shared(), [5], ["shoes"])
        assert generators.levels_apart(generators.decoded(answer.value.body()), expected) <= 1
        page.get_by_text("New seeds").click()
        expect(page.get_by_title("007, seed\xa02", exact=True)).to_have_count(0)

        stored.push(generators.shared(classes=()), settings.destination)
        expect(page.locator("h1")).to_have_text("Version 2")
        expect(page.locator("h3")).to_have_count(0)
        page.wait_for_function(LOADED, arg="#mixer img")
    assert not errors
    assert all(address.startswith(f"{server.url}/") for address in asked)


@pytest.fixture
def browser_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.program("chromium"))
        yield browser.new_page(bypass_csp=True, viewport={"width": 360, "height": 640})


def test_on_a_phone_and_by_keyboard_a_pick_is_seen_saved_and_kept_in_the_address(tmp_path, browser_page):
    settings, page, seed = stored.settings(tmp_path), browser_page, 2**53 + 1
    stored.push(generators.shared(), settings.destination)
    with pipeline.serve(settings, port=0) as server:
        page.goto(server.url)
        expect(page.locator("h1")).to_have_text("Version 1")
        page.get_by_label("From seed").fill(str(seed))
        page.keyboard.press("Enter")
        (button := page.get_by_title(f"shoes, seed\xa0{seed}")).focus()
        page.keyboard.press("Enter")
        expect(button).to_have_attribute("aria-pressed", "true")
        for shown in (button, page.locator("#slider"), page.locator("#from")):
            expect(shown).to_be_in_viewport(ratio=0.9)
        assert button.bounding_box()["y"] >= page.locator("#slider").bounding_box()["y"]

        page.reload()
        expect(button).to_have_attribute("aria-pressed", "true")
        with page.expect_download() as download:
            page.get_by_label(f"Save shoes, seed\xa0{seed}").click()
        assert download.value.suggested_filename == f"v1-shoes-seed{seed}.png"
        saved = generators.decoded(download.value.path().read_bytes())
    assert generators.levels_apart(saved, generators.images(generators.shared(), [seed], ["shoes"])[0]) <= 1


def test_the_page_notices_a_lost_server_loads_again_and_never_mixes_two_versions(tmp_path, browser_page):
    settings, page = stored.settings(tmp_path), browser_page
    stored.push(generators.shared(classes=()), settings.destination)
    with pipeline.serve(settings, port=0) as server:
        page.goto(server.url)
        expect(page.locator("h1")).to_have_text("Version 1")
        page.context.set_offline(True)
        page.get_by_text("New seeds").click()
        page.locator("#grid button").last.click()
        expect(page.get_by_text("The server does not answer")).to_be_in_viewport()
        page.context.set_offline(False)
        page.wait_for_function(LOADED, arg="img")
        expect(page.locator("#problems")).to_be_hidden()

        earlier = page.locator("#from").evaluate("image => image.src")
        stored.push(generators.shared(classes=(), seed=1), settings.destination)
        expect(page.get_by_text("Version 2 is now served")).to_be_in_viewport()
        assert page.evaluate("[...document.images].every(image => image.src.includes('version=2&'))")
        assert requests.get(earlier).status_code == 404


def test_it_follows_a_destination_in_a_bucket(bucket, monkeypatch):
    monkeypatch.setattr(watcher, "BUCKET_POLL_SECONDS", 0.1)
    monkeypatch.setenv("AIP_STORAGE_URI", "gs://bucket/serving")
    stored.push(generators.shared(), "gs://bucket/serving")
    with pipeline.serve(None, port=0) as server:
        assert requests.get(f"{server.url}/labels").json()["labels"] == list(LABELS)
        stored.push(generators.shared(classes=()), "gs://bucket/serving")
        serving.wait_for(lambda: server.version == 2)
        image = generators.decoded(requests.get(f"{server.url}/image?seed=7").content)
    assert generators.levels_apart(image, generators.images(generators.shared(classes=()), [7])[0]) <= 1
