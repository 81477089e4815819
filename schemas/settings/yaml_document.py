"""YAML text to plain values, remembering the line of each key.

Scalars stay text, and each setting's own type converts them. YAML's guesses would turn the folder 010 into 8,
the class no into false, and leave 1e-4 a string.
"""

from dataclasses import dataclass, field
from typing import Any

import yaml

from wgan.runtime.errors import SettingsError
from wgan.runtime.text import decoded, hidden

MAX_BYTES = 1 << 20
MAX_DEPTH = 10
MAX_VALUES = 100_000

Key = tuple[str, ...]


@dataclass
class Document:
    name: str
    values: Any = None
    lines: dict[Key, int] = field(default_factory=dict)
    count: int = 0
    text: str = ""

    def comments(self) -> dict[str, str]:
        ends = [line.partition("  # ")[2].strip() for line in self.text.splitlines()]
        return {".".join(key): ends[number - 1] for key, number in self.lines.items() if ends[number - 1]}


def parse(content: bytes, name: str) -> Document:
    if len(content) > MAX_BYTES:
        raise SettingsError(f"{name} is over the limit of {MAX_BYTES >> 20} MiB for settings: is it the right file?")
    document = Document(name)
    try:
        document.text = text = decoded(content).replace("\u00a0", " ").rstrip("\x1a")
        nodes = [node for node in yaml.compose_all(text, yaml.SafeLoader) if node.value]
        if len(nodes) > 1:
            raise SettingsError(f"{name} line {nodes[1].start_mark.line + 1} starts a second document: remove the ---.")
        document.values = _plain(nodes[0], (), document) if nodes else {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "Indent with spaces, not tabs." if "\\t" in str(error.problem) else "Check its indentation and quotes."
        # The parser's own error quotes the line, which may hold a secret.
        raise SettingsError(f"{name} line {line} is not valid YAML: {error.problem}. {hint}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise SettingsError(f"{name} is not a text file: save it as UTF-8.") from error
    except RecursionError as error:  # The composer recurses at each level.
        raise _too_deep(name) from error
    return document


def _too_deep(name: str) -> SettingsError:
    return SettingsError(
        f"{name} is nested deeper than {MAX_DEPTH} levels, which no setting needs: check its indentation."
    )


def _plain(node: yaml.Node, key: Key, document: Document) -> Any:
    # Aliases can make a small file huge, or endless.
    document.count += 1
    if document.count > MAX_VALUES:
        raise SettingsError(f"{document.name} expands to more than {MAX_VALUES:,} values: remove its aliases.")
    if len(key) > MAX_DEPTH:
        raise _too_deep(document.name)
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag.endswith(":null") and node.value != "~" else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*key, str(index)), document) for index, item in enumerate(node.value)]
    values = {}
    for name_node, value in node.value:
        name, line = str(name_node.value), name_node.start_mark.line + 1
        inner = (*key, name)
        if name in values:
            first = document.lines[inner]
            raise SettingsError(f"{document.name} line {line} repeats {hidden(name)} from line {first}: keep one.")
        document.lines[inner] = line
        values[name] = _plain(value, inner, document)
    return values
