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
        assert download.value.suggested_filename == f"v1-{pipeline.load(settings).identity}-shoes-seed{seed}.png"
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
        named = f"model={pipeline.load(settings).identity}"
        assert page.evaluate("named => [...document.images].every(image => image.src.includes(named))", named)
        assert requests.get(earlier).status_code == 404


def opened(page, address):
    page.goto(address)
    expect(page.locator("#grid button").first).to_be_attached()


@pytest.mark.parametrize("change", ["truncation", "model"])
def test_after_a_restart_with_other_options_the_page_redraws_and_save_writes_what_is_shown(browser_page, change):
    page, models = browser_page, [generators.shared(), generators.shared(seed=int(change == "model"))]
    truncation, names = 0.5 if change == "truncation" else 1, []
    with pipeline.serve(None, model=models[0], port=0) as server:
        opened(page, server.url)
        names.append(page.locator("#mixer a").first.get_attribute("download"))
    with pipeline.serve(None, model=models[1], port=int(server.url.rpartition(":")[2]), truncation=truncation):
        expect(page.locator("#news")).to_contain_text("is now served")
        with page.expect_download() as download:
            page.locator("#mixer a").first.click()
        saved = generators.decoded(download.value.path().read_bytes())
        expect(page.locator("#news")).to_be_hidden()
    assert download.value.suggested_filename not in names
    assert generators.levels_apart(saved, generators.truncated_images(models[1], [0], LABELS[:1], truncation)[0]) <= 1


def test_picks_outlast_a_reload_a_double_click_and_back_and_an_old_address_says_so(tmp_path, browser_page):
    settings, page = stored.settings(tmp_path), browser_page
    for seed in (0, 1):
        stored.push(generators.shared(classes=(), seed=seed), settings.destination)
    with pipeline.serve(settings, port=0) as server:
        opened(page, server.url)
        page.get_by_title("Seed 2", exact=True).dblclick()
        page.reload()
        page.get_by_title("Seed 3", exact=True).click()
        expect(page.locator("figcaption span")).to_have_text(["Seed 2", "50% of the way", "Seed 3"])
        page.get_by_text("New seeds").click()
        page.go_back()
        expect(page.get_by_label("From seed")).to_have_value("0")
        expect(page.locator("#news")).to_be_hidden()

        address = page.url
        page.goto("about:blank")
        pipeline.rollback(settings)
        serving.wait_for(lambda: server.version == 3)
        opened(page, address)
        expect(page.locator("#news")).to_contain_text("made with another model")


def test_sideways_the_grid_has_most_of_the_screen_and_save_is_a_few_keys_away(browser_page):
    page = browser_page
    page.set_viewport_size({"width": 640, "height": 360})
    with pipeline.serve(None, model=generators.shared(), port=0) as server:
        opened(page, server.url)
        assert page.locator("#top").bounding_box()["width"] < 0.4 * 640
        page.locator("#grid button").first.focus()
        for key in [*["ArrowDown"] * 6, "ArrowRight", "ArrowRight", "Enter"]:
            page.keyboard.press(key)
        expect(page.locator("figcaption span").first).to_have_text("shoes, seed\xa02")
        expect(page.locator("#slider")).to_be_in_viewport()
        for _ in range(5):
            page.keyboard.press("Shift+Tab")
        expect(page.locator("#mixer a").last).to_be_focused()


@pytest.mark.parametrize("is_named", [True, False])
def test_only_a_page_of_a_named_origin_can_call_the_server(tmp_path, browser_page, is_named):
    call = """address => fetch(address, {
        method: "POST", headers: {"Content-Type": "application/json"}, body: '{"instances": [7]}'
    }).then(answer => answer.headers.get("Model-Version"), () => "refused")"""
    with serving.folder(tmp_path) as site:
        origins = [f"{site.upper()}/app/"] if is_named else []
        with pipeline.serve(None, model=generators.shared(classes=()), port=0, allowed_origins=origins) as server:
            browser_page.goto(site)
            answer = browser_page.evaluate(call, f"{server.url}/v1/models/wgan:predict")
    assert answer == ("0" if is_named else "refused")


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
