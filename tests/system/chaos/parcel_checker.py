"""Judging files by their content: what the model read, and the bytes that came back."""

from dataclasses import dataclass, field

from bot.channel import RESEND_MARK

BROKEN = ("lost files", "changed files", "unmarked repeats of files")
TOLD = "files that did not arrive or go back, told in words"


@dataclass
class Parcel:
    job: str
    seal: str
    """Its first word."""
    digest: str
    seen: list = field(default_factory=list)
    returned: list = field(default_factory=list)
    """The digest and the caption of each file that the bot sent."""
    times_asked_again: int = 0

    @property
    def receipt(self):
        return next((text for text in self.seen if f"Receipt for {self.job}:" in text), "")


def check_parcels(parcels):
    found = {kind: [] for kind in (*BROKEN, TOLD)}
    for parcel in parcels:
        for kind, happened in _check(parcel).items():
            found[kind] += [parcel.job] * bool(happened)
    return found


def _check(parcel):
    receipt = parcel.receipt
    was_refused = "did not arrive" in receipt and any("I could not" in text for text in parcel.seen)
    is_told = was_refused or "not sent back" in receipt
    was_misread = "it has " in receipt and f"it has {parcel.seal}," not in receipt
    return {
        "lost files": not (is_told or (receipt and parcel.returned)),
        "changed files": was_misread or any(digest != parcel.digest for digest, _ in parcel.returned),
        "unmarked repeats of files": sum(RESEND_MARK not in caption for _, caption in parcel.returned) > 1,
        TOLD: is_told,
    }
