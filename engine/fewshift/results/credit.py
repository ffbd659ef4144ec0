"""What differs between two scored models, so that a lead is credited to the right part."""

from dataclasses import dataclass

from fewshift.results.evaluation import Estimate, Evaluation

WHITEN = "whiten"


@dataclass(frozen=True)
class Share:
    """What one step from the baseline towards a model is worth."""

    parts: tuple[str, ...]
    """All that the step changes. Several cannot be told apart."""
    gain: Estimate

    @property
    def name(self) -> str:
        *others, last = self.parts or ("nothing else",)
        return f"{', '.join(others)} and {last}" if others else last


def setting_name(name: str) -> str:
    return "whitening" if name == WHITEN else name.replace("_", " ")


def differing_parts(one: Evaluation, other: Evaluation) -> tuple[str, ...]:
    first, second = one.provenance, other.provenance

    def differ(*keys: str) -> bool:
        return any(first.get(key) != second.get(key) for key in keys)

    additions = {*one.additions} ^ {*other.additions}
    parts = []
    if differ("method"):
        parts.append("the method")
    elif differ("changed_settings"):
        parts.append("the settings")
    if differ("backbone", "weights"):
        parts.append("the backbone")
    if WHITEN in additions:
        parts.append(setting_name(WHITEN))
    if others := sorted(additions - {WHITEN}):
        parts.append(f"its own additions ({', '.join(map(setting_name, others))})")
    is_paper = {facts.get("recipe") == "paper" for facts in (first, second)}
    if one.trained_on and other.trained_on and (differ("trained_on") or len(is_paper) > 1):
        parts.append("the training")
    return tuple(parts)
