"""Decides how a collection is read, for the settings that are left out. Where there is doubt, it stops and asks."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from wgan.components.images import choices, listing, names, sampling, split_names
from wgan.components.images.choices import Choice, Choices, DoubtError, Earlier
from wgan.components.images.infer import sizes
from wgan.components.images.manifest import Manifest, Row
from wgan.components.images.select import labels, masks, own_split, selecting
from wgan.components.images.select.namesakes import Names
from wgan.runtime.errors import WganError
from wgan.runtime.text import excerpt
from wgan.schemas.records.verdict import MIN_HELD_OUT
from wgan.schemas.settings.sections import DataSettings

MIN_PER_CLASS = 20
MAX_CLASSES = 1000
MAX_UNLABELLED_SHARE = 0.01  # This allows for strays such as a cover image, which runs skip and report.
_AS_BEFORE = "that gives the classes of the served model"


class Reading:
    """A reading while it is being decided."""

    def __init__(self, data: DataSettings, leave_out: Sequence[str] = ()) -> None:
        self.given, self.data, self.choices = data, data, Choices()
        self.offers: list[str] = []  # Other readings that may suit the user better, each with its settings.
        self._leave_out = leave_out

    @cached_property
    def surveyed(self) -> Manifest:
        return sampling.list_rows(self.data, self._leave_out)

    @cached_property
    def images(self) -> list[Row]:
        return selecting.selected(self.surveyed, self.data).images

    def decide(self, may_add_classes: bool = False) -> None:
        """Decides how a new collection is read. With `may_add_classes`, as in `init`, also chooses data.conditional."""
        mask_patterns = self.leave_out_companions()
        self._consider_boxes(mask_patterns)
        self.decide_test_split()
        if self.data.group is None:
            self._take({"data.group": own_split.choose_group(self.images)})
        if may_add_classes and "conditional" not in self.given.model_fields_set:
            self._choose_conditional()
        elif self.data.conditional:
            self._take(labels.choose(self.images, self.data))
        self._consider_names()
        self._consider_subjects()
        if self.data.conditional:
            self._leave_out_tests_without_classes()
        tests = [row for row in self.images if own_split.is_test(row, self.data)]
        if self.data.conditional:
            classes = self.training_labels().keys() - {""}
            tests = [row for row in tests if labels.label_of(row, self.data).text in classes]
        if len(tests) >= MIN_HELD_OUT and "holdout" not in self.given.model_fields_set:
            self._take({"data.holdout": Choice(0, "its own test images are enough")})

    def decide_test_split(self) -> None:
        if self.data.test_split is None:
            own = [row for row in self.images if not row.entry.held_out]
            self._take({"data.test_split": own_split.choose_test_split(own, self.data)})

    def decide_labels(self, earlier: Earlier | None) -> None:
        """Decides the labels for a root that has a model, preferring the reading that gives that model's classes."""
        if not (earlier and earlier.classes and self._take_like(earlier)):
            self._take(labels.choose(self.images, self.data))

    def leave_out_companions(self, only_certain_masks: bool = False) -> list[str]:
        """Leaves out masks, and smaller copies of pictures. Returns the patterns of the masks."""
        whole = self.data.model_copy(update={"regions": "whole", "empty_label": None, "labels": "folders"})
        pictures = Reading(whole, self._leave_out) if self.data.regions == "objects" else self
        by_name, look_at = Names(pictures.images), functools.partial(sampling.look_at, data=whole)
        found = [each for each in masks.find(by_name, self.data, look_at) if each.is_certain or not only_certain_masks]
        marking = [family for family in found if family.kind == masks.MASKS]
        if (
            self.data.regions == "objects"
        ):  # Then masks are expected, and an unmarked copy matters only as a background.
            if marking and self.data.masks is None:
                self._take({"data.masks": _as_choice(marking)})
            if not self.data.empty_label:
                return []
            found = [family for family in found if family not in marking]
        if not only_certain_masks:
            found += [each for each in sizes.find(by_name, look_at) if each.pattern not in (self.data.include or ())]
        if not found:
            return []
        choice = _as_choice(found)
        if not all(family.is_certain for family in found):
            readings = [
                ("Leave them out.", {"data.exclude": [*(self.data.exclude or ()), *choice.value]}),
                ("Train on them too.", {"data.include": [*(self.data.include or ["*"]), *choice.value]}),
            ]
            raise DoubtError.of(f"{choice.explained}.", readings)
        self._take({"data.exclude": choice})
        return [family.pattern for family in marking]

    def _consider_boxes(self, mask_patterns: list[str]) -> None:
        """Offers to train on the objects. Whole pictures that have no other labels take those of their boxes."""
        if self.data.regions != "whole":
            return
        is_open, boxed = "regions" not in self.given.model_fields_set, Counter[str]()
        if any(names.could_hold_boxes(row.file) for row in self.surveyed.rows if row.skipped):
            try:
                boxed = listing.find_objects(self.surveyed.entries, self.data).kinds
            except WganError as error:
                self.offers.append(f"There are boxes, but they cannot be read. {error}")
        if is_open and (boxed or mask_patterns):
            marked = (
                f"{boxed.total():,} pictures have {' or '.join(boxed)} boxes" if boxed else "The pictures have masks"
            )
            values = {"data.regions": "objects"} | ({} if boxed else {"data.masks": mask_patterns})
            self.offers.append(f"{marked}. To train on a crop around each object: {choices.as_options(values)}")
        if boxed and not choices.labels_are_decided(self.data) and not self._has_labels():
            other = Reading(choices.applied(self.data, {"data.labels": "boxes"}), self._leave_out)
            found = other.training_labels()
            if len(found.keys() - {""}) > 1 and found[""] <= MAX_UNLABELLED_SHARE * found.total():
                self._take({"data.labels": Choice("boxes", "each picture's boxes are of one category")})

    def _consider_names(self) -> None:
        """Offers labels from the files' names. They are never taken unasked, since IMG_1 and DSC_1 look the same."""
        if self._has_labels() or not (found := labels.by_pattern(self.images)):
            return
        pattern, counts = found
        question = f"The files' names hold {len(counts):,} classes, such as {excerpt(', '.join(sorted(counts)), 40)}."
        values = {"data.label_pattern": pattern, "data.conditional": True}
        if self.data.conditional:
            raise DoubtError.of(question, [("Use those.", values), ("No classes.", {"data.conditional": False})])
        self.offers.append(f"{question} To use them: {choices.as_options(values)}")

    def _consider_subjects(self) -> None:
        """Offers to keep each folder on one side, where no question about the classes has done so."""
        if self.data.conditional or self.data.group or "conditional" in self.given.model_fields_set:
            return
        for option in labels.options(self.images, self.data):
            if option.group:
                setting = choices.as_options({"data.group": option.group})
                self.offers.append(f"If each folder is a subject, such as a patient, keep it on one side: {setting}")

    def _has_labels(self) -> bool:
        """Whether some reading, other than by a pattern, tells the images apart."""
        readings = (choices.applied(self.data, option.values) for option in labels.options(self.images, self.data))
        return any(len(labels.counts(self.images, data).keys() - {""}) > 1 for data in readings)

    def training_labels(self) -> Counter[str]:
        return labels.counts([row for row in self.images if not own_split.is_test(row, self.data)], self.data)

    def _take(self, chosen: Choices) -> None:
        chosen = {name: choice for name, choice in chosen.items() if choice.value not in (None, [])}
        self.choices |= chosen
        values = choices.values_of(chosen)
        self.data = choices.applied(self.data, values | choices.added_to(self.given, values))
        if "data.masks" in chosen or (values.get("data.labels") == "boxes" and self.data.regions != "objects"):
            vars(self).pop("surveyed", None)
        if "data.exclude" in chosen or "surveyed" not in vars(self):
            vars(self).pop("images", None)

    def _choose_conditional(self) -> None:
        """Doubt about the labels matters only if one of the readings would give the model classes."""
        training = [row for row in self.images if not own_split.is_test(row, self.data)]
        readings = (choices.applied(self.data, option.values) for option in labels.options(self.images, self.data))
        verdicts = [conditional(labels.counts(training, data)) for data in readings]
        if any(verdict.value for verdict in verdicts):
            self._take(labels.choose(self.images, self.data))
        self._take({"data.conditional": max(verdicts, key=lambda verdict: verdict.value)})

    def _leave_out_tests_without_classes(self) -> None:
        """A competition's test images have no labels, so they can be neither scored nor trained on."""
        classes, unusable = self.training_labels().keys() - {""}, []
        for pattern in self.data.test_split or ():
            tests = [row for row in self.images if not row.split and names.matches(row.parts, [pattern])]
            if tests and classes.isdisjoint(labels.counts(tests, self.data)):
                unusable.append(pattern)
        if not unusable:
            return
        earlier = self.choices.get("data.exclude", Choice([]))
        reasons = filter(None, [f"the test images in {unusable[0]} have none of the classes", earlier.reason])
        self._take({"data.exclude": Choice([*earlier.value, *unusable], "; ".join(reasons), earlier.example)})

    def _take_like(self, earlier: Earlier) -> bool:
        """Takes the reading whose classes best match the earlier model's, if at least half of them match."""
        spare = next((entry.spare for entry in self.surveyed.entries if entry.spare), None)
        if (
            spare
            and not earlier.classes.keys() & {each.own_label for each in self.images}
            and self._take_column(spare, earlier)
        ):
            return True
        listed: dict[str, Any] = {"data.labels": "indexes"}
        own_folder = {"data.label_level": labels.OWN_FOLDER}
        by_names = [option.values for option in labels.by_names(self.images, self.data)]
        by_names += [own_folder, *({"data.label_level": level} for level in (-2, -3, 1, 2, 3, labels.FILE_NAME))]
        by_names.append(listed | own_folder)
        known = Counter({names.tidy_label(label): count for label, count in earlier.classes.items()})

        def likeness(values: Mapping[str, object]) -> tuple[int, int]:
            found = labels.counts(self.images, choices.applied(self.data, values))
            return len(known.keys() & found.keys()), (known & found).total()

        best: dict[str, Any] = max([listed, *by_names] if earlier.reads_indexes else [own_folder], key=likeness)
        if 2 * likeness(best)[0] < len(known):
            return False
        if respelt := [f"{names.tidy_label(label)}={label}" for label in earlier.classes if label not in known]:
            best = best | {"data.rename_labels": [*best.get("data.rename_labels", []), *respelt]}
        self._take({name: Choice(value, _AS_BEFORE) for name, value in best.items()})
        return True

    def _take_column(self, column: str, earlier: Earlier) -> bool:
        """Tries a list's only other column as the labels, which is how a root with no stored reading used it."""
        values = {"data.label_column": column, "data.labels": "indexes"}
        other = Reading(choices.applied(self.data, values), self._leave_out)
        if 2 * len(other.training_labels().keys() & earlier.classes.keys()) < len(earlier.classes):
            return False
        self.surveyed, self.images = other.surveyed, other.images
        self._take({name: Choice(value, _AS_BEFORE) for name, value in values.items()})
        return True


def _as_choice(found: Sequence[masks.Family]) -> Choice:
    return Choice([family.pattern for family in found], found[0].sentence, found[0].example)


def conditional(labels: Mapping[str, int]) -> Choice:
    """Chooses data.conditional, given the number of training images with each label."""
    unlabelled = labels.get("", 0) / max(1, sum(labels.values()))
    labels = {label: count for label, count in labels.items() if label}
    if len(labels) < 2:
        return Choice(False, "the images have no classes")
    small = sorted(label for label, count in labels.items() if count < MIN_PER_CLASS)
    obstacles = {
        "some images have no label": unlabelled > MAX_UNLABELLED_SHARE,
        "the labels are splits, not classes": split_names.are_splits(labels),
        "there are too many classes": len(labels) > MAX_CLASSES,
        f"half of the classes or more have under {MIN_PER_CLASS} images": 2 * len(small) >= len(labels),
    }
    if obstacle := next((reason for reason, applies in obstacles.items() if applies), None):
        return Choice(False, obstacle)
    few = f"; these have under {MIN_PER_CLASS} images, and may not be learnt: {excerpt(', '.join(small), 100)}"
    return Choice(True, f"{len(labels)} classes{few if small else ''}")
