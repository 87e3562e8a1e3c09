"""Topic models written once in Pyro, and fitted by every inference method."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ppl_lda.corpus import Corpus as Corpus
    from ppl_lda.engines import CVB0 as CVB0
    from ppl_lda.engines import SVI as SVI
    from ppl_lda.engines import Engine as Engine
    from ppl_lda.engines import Gibbs as Gibbs
    from ppl_lda.engines import State as State
    from ppl_lda.engines import VariationalEM as VariationalEM
    from ppl_lda.fitting import Interrupted as Interrupted
    from ppl_lda.fitting import Result as Result
    from ppl_lda.fitting import fit as fit
    from ppl_lda.fitting import import_topics as import_topics
    from ppl_lda.fitting import load as load
    from ppl_lda.fitting import update as update
    from ppl_lda.metrics import align_topics as align_topics
    from ppl_lda.metrics import coherence as coherence
    from ppl_lda.metrics import diagnose as diagnose
    from ppl_lda.metrics import diversity as diversity
    from ppl_lda.metrics import held_out as held_out
    from ppl_lda.metrics import stability as stability
    from ppl_lda.metrics import to_arviz as to_arviz
    from ppl_lda.models import CTM as CTM
    from ppl_lda.models import DMR as DMR
    from ppl_lda.models import LDA as LDA
    from ppl_lda.models import AuthorTopic as AuthorTopic
    from ppl_lda.models import LabeledLDA as LabeledLDA
    from ppl_lda.models import MixtureOfUnigrams as MixtureOfUnigrams
    from ppl_lda.models import ProdLDA as ProdLDA
    from ppl_lda.models import SeededLDA as SeededLDA
    from ppl_lda.models import SupervisedLDA as SupervisedLDA
    from ppl_lda.models import TopicModel as TopicModel
    from ppl_lda.models import readout as readout
    from ppl_lda.ppl import Choice as Choice
    from ppl_lda.ppl import ExactELBO as ExactELBO
    from ppl_lda.ppl import MaskedDirichlet as MaskedDirichlet
    from ppl_lda.ppl import NotConjugate as NotConjugate
    from ppl_lda.ppl import Optimal as Optimal
    from ppl_lda.ppl import Responsibilities as Responsibilities
    from ppl_lda.ppl import free_dirichlet as free_dirichlet
    from ppl_lda.ppl import network as network
    from ppl_lda.report import plots as plots
    from ppl_lda.report import write_csv as write_csv
    from ppl_lda.studies import calibrate as calibrate
    from ppl_lda.studies import compare as compare
    from ppl_lda.studies import explain as explain
    from ppl_lda.studies import select_k as select_k

__version__ = "0.1.0"

# Names load on first use, so that the command line can answer --help without Torch.
_EXPORTS = {
    "corpus": ["Corpus"],
    "engines": ["CVB0", "SVI", "Engine", "Gibbs", "State", "VariationalEM"],
    "fitting": ["Interrupted", "Result", "fit", "import_topics", "load", "update"],
    "metrics": ["align_topics", "coherence", "diagnose", "diversity", "held_out", "stability", "to_arviz"],
    "models": [
        "CTM",
        "DMR",
        "LDA",
        "AuthorTopic",
        "LabeledLDA",
        "MixtureOfUnigrams",
        "ProdLDA",
        "SeededLDA",
        "SupervisedLDA",
        "TopicModel",
        "readout",
    ],
    "ppl": [
        "Choice",
        "ExactELBO",
        "MaskedDirichlet",
        "NotConjugate",
        "Optimal",
        "Responsibilities",
        "free_dirichlet",
        "network",
    ],
    "report": ["plots", "write_csv"],
    "studies": ["calibrate", "compare", "explain", "select_k"],
}
__all__ = [name for names in _EXPORTS.values() for name in names]


def __getattr__(name: str) -> Any:
    for package, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{package}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
