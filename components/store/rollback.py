"""Serves an earlier version again, under a higher number, which is what TensorFlow Serving picks up."""

from wgan.components.gate.rules import listed
from wgan.components.store import lock, versions
from wgan.components.store.root import Root
from wgan.components.store.state import RootState
from wgan.components.store.versions import ServedVersion
from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError, WganError, describe
from wgan.schemas.records.runs import Card, Hold, new_run_id
from wgan.schemas.settings.sections import Settings


def restore(settings: Settings, number: int | None, *, hold: bool, force: bool) -> ServedVersion:
    """Serves a version again, and withdraws the later ones. It works during a run, which then does not push."""
    root, destination = Root(settings.root), settings.destination
    with lock.for_push(root):
        state = RootState.read(settings)
        cards = state.cards  # Not verified: a damaged champion is a reason to roll back.
        if not cards:
            raise WganError(f"{destination} holds no version that can be read, so there is nothing to roll back to.")
        complete = versions.complete_numbers(destination)
        weights = {each: versions.weights_digest(files.join(destination, str(each))) for each in complete}
        number = _chosen(cards, weights, number, force, state.last_served)
        earlier = versions.verified(destination, number)
        # Compared by run, not by number, because a copy from an earlier rollback is as old as its original.
        later = {weights[each] for each, card in cards.items() if card.run_id > earlier.card.run_id}
        withdrawn = {*cards[max(cards)].withdrawn, weights[max(weights)], *later} - {weights[number], ""}
        new_number = versions.next_number(destination, state.highest_version)
        changes = {"version": new_number, "restores": number, "withdrawn": tuple(sorted(withdrawn))}
        # Write the hold first. If it came last and failed, repeating the command would go back one more version.
        if begins_hold := hold and not state.on_hold:
            Hold(since=new_run_id()).write(root.hold)
        try:
            served = versions.publish(earlier.folder, earlier.card.model_copy(update=changes), destination)
        except OSError:
            if begins_hold:
                files.remove(root.hold)
            raise
        if lost := sorted(set(cards[max(cards)].scores.classes) - set(earlier.card.scores.classes)):
            events.warn(f"Version {number} lacks {listed(lost)}, so callers can no longer ask for images of those.")
        try:
            versions.mark_withdrawn(destination)
        except OSError as error:  # An error would invite a second rollback, which would go back one more version.
            events.warn(
                f"The withdrawn versions were not marked ({describe(error)}). The next run that trains marks them."
            )
        return served


def _chosen(cards: dict[int, Card], weights: dict[int, str], number: int | None, force: bool, last_served: int) -> int:
    served = max(weights)
    withdrawn = cards[max(cards)].withdrawn
    is_sound = served >= last_served and served in cards and weights[served] not in withdrawn
    in_use = cards[served].digest if is_sound else None
    others = [each for each, card in cards.items() if card.digest != in_use]
    usable = [each for each in others if weights[each] not in withdrawn]
    choices = f"Choose from {', '.join(map(str, usable))}." if usable else "No earlier version is kept."
    if number is None:
        if served not in cards:
            raise SettingsError(
                f"The card of version {served} is damaged, and with it the list of withdrawn models: look at "
                f"`wgan history`, and name the version to serve. {choices}"
            )
        if not usable:
            raise WganError(f"Version {served} is served, and no earlier one is kept to roll back to.")
        return usable[0]
    if number in weights and number not in cards:
        raise WganError(f"The card of version {number} is damaged, so it cannot be served. {choices}")
    if number not in cards:
        raise SettingsError(f"There is no version {number}. {choices}")
    if number not in others:
        raise SettingsError(f"The model of version {number} is the one being served. {choices}")
    if number not in usable and not force:
        raise SettingsError(f"A rollback withdrew version {number}: pass --force to serve it all the same. {choices}")
    return number
