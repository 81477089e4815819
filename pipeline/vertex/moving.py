"""`wgan vertex move`: copies a local root and its images to the bucket, so that runs on Vertex go on from it."""

import json
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml

from wgan.components.cloud import pipeline_jobs
from wgan.components.images import listing
from wgan.components.images.listing import Entry
from wgan.components.store import choosing, collection, defaults, history, lock, versions
from wgan.components.store.root import Root
from wgan.components.store.state import RootState
from wgan.pipeline import outputs
from wgan.pipeline.vertex import validation
from wgan.runtime import bucket, events, files
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.values import Frozen
from wgan.schemas.settings import yaml_document
from wgan.schemas.settings.loading import DEFAULT_FILE, load_settings
from wgan.schemas.settings.sections import SAMPLES, Settings

UPLOADS = 8

Places = dict[str, str | list[str]]  # By setting, such as "data.source".


class MoveResult(Frozen):
    dry_run: bool
    copied: int  # Files that the bucket lacked.
    copied_bytes: int
    settings: Places  # Changed in the settings file.


def vertex_move(
    path: str | os.PathLike[str] | None = None, overrides: Iterable[str] = (), *, dry_run: bool = False
) -> MoveResult:
    """Copies a local root to vertex.root, with its versions, split, kept choices and training line.

    The images go to images/NAME in the same bucket, and the settings file then names them there. Nothing local is
    removed. After an interruption, call it again.

    Args:
        path: The settings file. By default, ./pipeline.yaml.
        overrides: Settings that override the file's.
        dry_run: Only count what would be copied.

    Returns:
        A result with the number of files `copied`, their `copied_bytes`, and the `settings` that were changed.

    Raises:
        SettingsError: The settings do not suit Vertex or its machine, or their file cannot be changed safely.
        LockedError: A run is using either root.
        WganError: The local root has no model, or vertex.root has runs of its own.

    Example:
        print(pipeline.vertex_move("pipeline.yaml").copied)
    """
    local, file = load_settings(path, overrides), Path(path or DEFAULT_FILE).absolute()
    if local.on_vertex().root == local.root:
        raise SettingsError("root is vertex.root already: set root to the local folder that is to be moved.")
    with lock.held(Root(local.root)), lock.for_push(Root(local.root)):
        state = RootState.read(local)
        if not (state.served() or state.head):
            raise WganError(f"{local.root} has no model to move: copy the images to a bucket, and submit a first run.")
        complete = choosing.complete(local, state)
        entries = collection.list_files(complete, read_only=True)
        images, places = _new_places(local, entries)
        remote = validation.require(_with(local, places))
        if problem := defaults.wasted_machine(remote.vertex, complete.train.recipe, complete.train.resolved.batch_size):
            raise SettingsError(problem)
        content = _rewritten(file, places) if places else b""
        _require_free(remote, state)
        copies = _not_there_yet(images | _files_of_root(state, remote))
        if not dry_run:
            _upload(copies)
            _require_same_images(entries, _with(complete, places))
            _copy_records(state, remote)
            if places:  # Last, since Vertex refuses the settings until then, and so never starts on half a root.
                files.write(outputs.file(file, option="-c"), content)
    if files.exists(state.root.schedule):
        events.warn("The local schedule would go on training the local root: `wgan schedule delete --local` ends it.")
    size = sum(map(os.path.getsize, copies))
    return MoveResult(dry_run=dry_run, copied=len(copies), copied_bytes=size, settings=places)


def _new_places(local: Settings, entries: list[Entry]) -> tuple[dict[str, str], Places]:
    """Returns where each file goes, and the settings that change. Files that the settings leave out stay behind."""
    sources = {"data.source": local.data.source, "data.holdout": local.data.holdout_sources}
    near = [each for named in sources.values() for each in named if not (files.is_remote(each) or each in SAMPLES)]
    read = [entry for entry in entries if entry.source in near and entry.digest]
    paths = {*filter(os.path.isfile, near), *(path for each in read for path in (each.path, each.labels_path) if path)}
    top = os.path.commonpath([os.path.dirname(path) for path in (*paths, *near)] or ["/"])
    folder = "/".join([*str(local.vertex.root).split("/")[:3], "images", local.name])

    def moved(path: str) -> str:
        return f"{folder}/{os.path.relpath(path, top)}"

    places: Places = {}
    for name, named in sources.items():
        if set(named) & set(near):
            found = [moved(each) if each in near else each for each in named]
            places[name] = found[0] if len(found) == 1 else found
    if local.push.destination and not files.is_remote(local.destination):
        places["push.destination"] = f"{local.vertex.root}/serving"
    return {path: moved(path) for path in sorted(paths)}, places


def _with(settings: Settings, places: Places) -> Settings:
    for name, value in places.items():
        section, key = name.split(".")
        typed = value if section == "push" else (value,) if isinstance(value, str) else tuple(value)
        settings = settings.model_copy(update={section: getattr(settings, section).model_copy(update={key: typed})})
    return settings


def _rewritten(file: Path, places: Places) -> bytes:
    """Returns the settings file with the new values, and all its other text as it is."""
    by_hand = SettingsError(
        f"{file} cannot be changed safely. Save it as UTF-8, with {' and '.join(places)} in it and not in --set."
    )
    try:
        text = file.read_bytes().decode()
        wanted = yaml_document.parse(text.encode(), str(file)).values
        for name, value in places.items():
            node: Any = yaml.compose(text, yaml.SafeLoader)
            section, key = name.split(".")
            for part in (section, key):
                node = {inner.value: below for inner, below in node.value}[part]
            is_block = isinstance(node, yaml.SequenceNode) and not node.flow_style
            start, end = node.start_mark.index, (node.value[-1] if is_block else node).end_mark.index
            text = f"{text[:start]}{'  ' if is_block else ''}{json.dumps(value, ensure_ascii=False)}{text[end:]}"
            wanted[section][key] = value
        if yaml_document.parse(text.encode(), str(file)).values == wanted:
            return text.encode()
    except (OSError, ValueError, KeyError, AttributeError, yaml.YAMLError, SettingsError) as error:
        raise by_hand from error
    raise by_hand


def _require_free(remote: Settings, state: RootState) -> None:
    pipeline_jobs.require_root_is_free(remote.vertex)
    ours = {number: card.digest for number, card in state.cards.items()}
    theirs = {number: card.digest for number, card in versions.cards(remote.destination).items()}
    runs = [run for run in history.read_all(Root(remote.root)) if run.has_model and not state.run(run.run_id)]
    if runs or any(number > max(ours, default=0) or ours.get(number, each) != each for number, each in theirs.items()):
        raise WganError(f"{remote.root} has models of its own, which are left alone: set another vertex.root.")


def _files_of_root(state: RootState, remote: Settings) -> dict[str, str]:
    """Returns where each file goes. The caches are made anew, and lineage starts again in Vertex's own store."""
    root, found = state.root, {}
    for path in (root.layout, root.split_history, root.accepted, root.passed, root.hold):
        if files.exists(path):
            found[path] = files.join(remote.root, os.path.basename(path))
    folders = {
        each: files.join(remote.root, os.path.basename(each)) for each in (root.artifacts, root.reports, root.logs)
    }
    if not files.is_remote(state.destination):
        folders |= {f"{state.destination}/{number}": f"{remote.destination}/{number}" for number in state.cards}
    for folder, target in folders.items():
        found |= {files.join(folder, name): files.join(target, name) for name in files.walk(folder)}
    return found


def _not_there_yet(copies: Mapping[str, str]) -> dict[str, str]:
    with ThreadPoolExecutor(UPLOADS) as pool:
        are_there = list(pool.map(bucket.is_copy_of, copies.values(), copies))
    return {
        source: target for (source, target), is_there in zip(copies.items(), are_there, strict=True) if not is_there
    }


def _upload(copies: Mapping[str, str]) -> None:
    """The graphs go last, since each marks its version as complete."""
    graphs = [source for source in copies if source.endswith(f"/{versions.MODEL_FILE}")]
    done, pool = 0, ThreadPoolExecutor(UPLOADS)
    try:
        for sources in (copies.keys() - set(graphs), graphs):
            for _ in pool.map(lambda source: files.copy(source, copies[source]), sources):
                events.progress("Copying files", done := done + 1, len(copies), 0)
    finally:
        pool.shutdown(cancel_futures=True)


def _require_same_images(entries: list[Entry], moved: Settings) -> None:
    here, there = (sum(not entry.problem for entry in each) for each in (entries, listing.list_collection(moved.data)))
    if here != there:
        raise WganError(
            f"{moved.data.source[0]} gives {there:,} files, and the local source {here:,}. Remove any others from it. "
            "If a list names the images, give it relative paths. Then run this again."
        )


def _copy_records(state: RootState, remote: Settings) -> None:
    def moved(path: str | None) -> str | None:
        for old, new in ((state.destination, remote.destination), (state.root.path, remote.root)):
            if path and path.startswith(f"{old}/"):
                return new + path.removeprefix(old)
        return path

    for run in reversed(state.runs):
        paths = {
            name: moved(getattr(run, name)) for name in ("served", "model", "report", "samples", "log", "artifacts")
        }
        history.write(Root(remote.root), run.model_copy(update=paths))
