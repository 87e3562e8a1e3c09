"""One file per model: its generative story, its guide and its readouts."""

from ppl_lda.models.author_topic import AuthorTopic
from ppl_lda.models.base import Simulation, TopicModel, merged_readout, readout
from ppl_lda.models.correlated import CTM
from ppl_lda.models.dmr import DMR
from ppl_lda.models.dynamic import DynamicTopics
from ppl_lda.models.hdp import HDP
from ppl_lda.models.keyatm import KeyATM
from ppl_lda.models.labeled import LabeledLDA
from ppl_lda.models.lda import LDA
from ppl_lda.models.pachinko import Pachinko
from ppl_lda.models.polylingual import Polylingual
from ppl_lda.models.prodlda import ProdLDA
from ppl_lda.models.seeded import SeededLDA
from ppl_lda.models.sentence import SentenceLDA
from ppl_lda.models.structural import STM
from ppl_lda.models.supervised import SupervisedLDA
from ppl_lda.models.topics_over_time import TopicsOverTime
from ppl_lda.models.unigrams import MixtureOfUnigrams

# The models that a file may name. Nothing else is ever built from a file.
_MODELS = (
    LDA,
    SeededLDA,
    LabeledLDA,
    AuthorTopic,
    MixtureOfUnigrams,
    DMR,
    CTM,
    SupervisedLDA,
    ProdLDA,
    KeyATM,
    Pachinko,
    TopicsOverTime,
    Polylingual,
    SentenceLDA,
    STM,
    DynamicTopics,
    HDP,
)
BUILT_IN: dict[str, type[TopicModel]] = {model.__name__: model for model in _MODELS}

__all__ = [
    "BUILT_IN",
    "CTM",
    "DMR",
    "HDP",
    "LDA",
    "STM",
    "AuthorTopic",
    "DynamicTopics",
    "KeyATM",
    "LabeledLDA",
    "MixtureOfUnigrams",
    "Pachinko",
    "Polylingual",
    "ProdLDA",
    "SeededLDA",
    "SentenceLDA",
    "Simulation",
    "SupervisedLDA",
    "TopicModel",
    "TopicsOverTime",
    "merged_readout",
    "readout",
]
