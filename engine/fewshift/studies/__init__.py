"""The papers' tables and figures, as lists of rows to train and score. `run.py` runs them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from fewshift.errors import FewshiftError


@dataclass(frozen=True)
class Row:
    label: str
    method: str
    settings: Mapping[str, object] = field(default_factory=dict)
    recipe: str = ""
    """The one recipe under which this row means something; empty for both."""
    without_additions: bool = False
    swept: float | None = None
    """Its place on a sweep's axis."""
    needs_distillation: bool = False
    """Whether only that stage sets it apart from another row."""


@dataclass(frozen=True)
class Protocol:
    """How a paper trains and tests the rows of its tables."""

    episodes: Mapping[str, object]
    """Where its test episodes differ from the defaults."""
    trains_for_each_shot_count: bool
    published_note: str


_PROTOCOLS = {
    "mcd": Protocol(
        {"episodes": 2000},
        trains_for_each_shot_count=True,
        published_note="The MCD paper publishes neither its class lists nor its initial weights.",
    ),
    "tffcn": Protocol(
        {"episodes": 600, "protocol": "standard"},
        trains_for_each_shot_count=False,
        published_note="Published scores were trained from scratch.",
    ),
}


@dataclass(frozen=True)
class Study:
    name: str
    paper: str
    """``mcd`` or ``tffcn``: whose protocol and Paper schedule it follows."""
    title: str
    description: str
    rows: tuple[Row, ...] = ()
    kind: str = "scores"
    """``scores``, ``splits``, ``maps`` or ``cost``."""
    axis: str = ""
    """What a sweep varies."""
    timed: bool = False
    published_only: tuple[str, ...] = ()

    @property
    def protocol(self) -> Protocol:
        return _PROTOCOLS[self.paper]


_PROTONET, _MCD = Row("ProtoNet", "protonet"), Row("MCD", "mcd")
_SCF = Row("ProtoNet + SCF", "mcd", {"ablation": "scf"})
_ABLATIONS = (_SCF, Row("ProtoNet + SCF + SAF", "mcd", {"ablation": "scf_saf"}))
_WHITENED = Row("ProtoNet, whitened", "protonet", {"whiten": True}, "quick")
_BASELINES = (
    _PROTONET,
    _WHITENED,
    Row("RelationNet", "relationnet"),
    Row("MatchingNet", "matchingnet"),
    Row("AM3", "am3"),
    Row("AGAM", "agam"),
    Row("MAP-Net", "mapnet"),
    Row("SGAP", "sgap"),
)
_TFFCN, _TFH = Row("TFFCN", "tffcn"), Row("TFH", "tfh")
_WITHOUT_GENERATION = (
    Row("Baseline", "protonet", {"distill_epochs": 0}, "paper"),
    Row("Baseline-KD", "protonet", recipe="paper", needs_distillation=True),
    Row("ProtoNet", "protonet", recipe="quick"),
    _WHITENED,
)
_CONTROLS = (
    Row("Control: unit length", "protonet", {"control": "unit"}),
    Row("Control: clipped to [0, 1]", "protonet", {"control": "clip"}),
    Row("Control: supports clipped", "protonet", {"control": "clip_supports"}),
    Row("Control: TFFCN, zero noise", "tffcn", {"noise": 0}),
)

STUDIES = {
    study.name: study
    for study in (
        Study(
            "mcd-splits",
            "mcd",
            "MCD table 1: splits",
            "Classes, attributes, pairs and photos in each split.",
            kind="splits",
        ),
        Study(
            "mcd-table",
            "mcd",
            "MCD tables 2 to 5: every method",
            "MCD, its two ablations and its seven baselines under attribute shift.",
            (
                *_BASELINES,
                *_ABLATIONS,
                _MCD,
                # Narrow episodes need the Paper recipe's number of queries.
                Row(
                    "MCD, no additions",
                    "mcd",
                    {"train_queries": 4},
                    "quick",
                    without_additions=True,
                ),
            ),
        ),
        Study(
            "mcd-ablation",
            "mcd",
            "MCD tables 4 and 5: ablation",
            "What class words, attribute words and reconstruction each add.",
            (_PROTONET, _WHITENED, *_ABLATIONS, _MCD),
        ),
        Study(
            "mcd-gamma",
            "mcd",
            "MCD figure 4: reconstruction weight γ",
            "The score as the reconstruction loss gets more weight.",
            tuple(
                Row(f"MCD, γ = {gamma:g}", "mcd", {"gamma": gamma}, swept=gamma)
                for gamma in (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1)
            ),
            axis="γ",
        ),
        Study(
            "mcd-tsne",
            "mcd",
            "MCD figure 5: t-SNE before and after",
            "One episode of 12 photos a class, as ProtoNet, + SCF and MCD see it.",
            (_PROTONET, _SCF, _MCD),
            kind="maps",
        ),
        Study(
            "tffcn-comparison",
            "tffcn",
            "TFFCN table 1: other augmentation methods",
            "TFFCN beside the published scores of six other methods.",
            (_TFFCN,),
            published_only=("IDeMe-Net", "AFHN", "VI-Net", "CFA-PN", "Dual TriNet", "EDANet"),
        ),
        Study(
            "tffcn-sweep",
            "tffcn",
            "TFFCN tables 2 and 3: generated features B",
            "Accuracy and time of TFFCN and TFH by the number of generated features.",
            tuple(
                Row(f"{row.label}, B = {count}", row.method, {"generated": count}, swept=count)
                for row in (_TFFCN, _TFH)
                for count in (1, 2, 5, 10, 50, 100, 500, 1000)
            ),
            axis="Generated features per class (B)",
            timed=True,
        ),
        Study(
            "tffcn-table",
            "tffcn",
            "TFFCN table 4: ablation and controls",
            "Both generators against the baselines, and whether rescaling explains the gain.",
            (*_WITHOUT_GENERATION, _TFFCN, _TFH, *_CONTROLS),
        ),
        Study(
            "tffcn-classifiers",
            "tffcn",
            "TFFCN table 5: classifiers",
            "The baselines and TFFCN under logistic regression and a linear SVM.",
            tuple(
                replace(
                    row, label=f"{row.label}, {name}", settings={**row.settings, "classifier": name}
                )
                for name in ("logistic", "svm")
                for row in (*_WITHOUT_GENERATION, _TFFCN)
            ),
        ),
        Study(
            "tffcn-cost",
            "tffcn",
            "TFFCN table 6: parameters and operations",
            "The size of each generator, and its work and time per sample.",
            (_TFH, _TFFCN),
            kind="cost",
        ),
    )
}


def study_named(name: str) -> Study:
    if name not in STUDIES:
        raise FewshiftError(f"There is no study named {name!r}. Choose from: {', '.join(STUDIES)}.")
    return STUDIES[name]
