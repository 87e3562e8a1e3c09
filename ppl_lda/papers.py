"""The papers that the built-in models and engines cite."""

from typing import NamedTuple


class Reference(NamedTuple):
    """A paper as a sentence cites it, such as "Blei et al., 2003", and as a list of references has it."""

    citation: str
    entry: str


LDA = Reference(
    "Blei et al., 2003",
    "Blei, D. M., Ng, A. Y., & Jordan, M. I. (2003). Latent Dirichlet allocation. "
    "Journal of Machine Learning Research, 3, 993–1022.",
)
AUTHOR_TOPIC = Reference(
    "Rosen-Zvi et al., 2004",
    "Rosen-Zvi, M., Griffiths, T., Steyvers, M., & Smyth, P. (2004). The author-topic model for authors and documents. "
    "Proceedings of the 20th Conference on Uncertainty in Artificial Intelligence.",
)
CORRELATED = Reference(
    "Blei & Lafferty, 2007",
    "Blei, D. M., & Lafferty, J. D. (2007). A correlated topic model of Science. "
    "The Annals of Applied Statistics, 1(1), 17–35.",
)
DMR = Reference(
    "Mimno & McCallum, 2008",
    "Mimno, D., & McCallum, A. (2008). Topic models conditioned on arbitrary features with Dirichlet-multinomial "
    "regression. Proceedings of the 24th Conference on Uncertainty in Artificial Intelligence.",
)
DYNAMIC = Reference(
    "Blei & Lafferty, 2006",
    "Blei, D. M., & Lafferty, J. D. (2006). Dynamic topic models. "
    "Proceedings of the 23rd International Conference on Machine Learning.",
)
HDP = Reference(
    "Teh et al., 2006",
    "Teh, Y. W., Jordan, M. I., Beal, M. J., & Blei, D. M. (2006). Hierarchical Dirichlet processes. "
    "Journal of the American Statistical Association, 101(476), 1566–1581.",
)
KEYATM = Reference(
    "Eshima et al., 2024",
    "Eshima, S., Imai, K., & Sasaki, T. (2024). Keyword-assisted topic models. "
    "American Journal of Political Science, 68(2), 730–750.",
)
LABELED = Reference(
    "Ramage et al., 2009",
    "Ramage, D., Hall, D., Nallapati, R., & Manning, C. D. (2009). Labeled LDA: A supervised topic model for credit "
    "attribution in multi-labeled corpora. "
    "Proceedings of the 2009 Conference on Empirical Methods in Natural Language Processing.",
)
PACHINKO = Reference(
    "Li & McCallum, 2006",
    "Li, W., & McCallum, A. (2006). Pachinko allocation: DAG-structured mixture models of topic correlations. "
    "Proceedings of the 23rd International Conference on Machine Learning.",
)
POLYLINGUAL = Reference(
    "Mimno et al., 2009",
    "Mimno, D., Wallach, H. M., Naradowsky, J., Smith, D. A., & McCallum, A. (2009). Polylingual topic models. "
    "Proceedings of the 2009 Conference on Empirical Methods in Natural Language Processing.",
)
PRODLDA = Reference(
    "Srivastava & Sutton, 2017",
    "Srivastava, A., & Sutton, C. (2017). Autoencoding variational inference for topic models. "
    "International Conference on Learning Representations.",
)
SENTENCE = Reference(
    "Jo & Oh, 2011",
    "Jo, Y., & Oh, A. H. (2011). Aspect and sentiment unification model for online review analysis. "
    "Proceedings of the Fourth ACM International Conference on Web Search and Data Mining.",
)
STRUCTURAL = Reference(
    "Roberts et al., 2016",
    "Roberts, M. E., Stewart, B. M., & Airoldi, E. M. (2016). A model of text for experimentation in the social "
    "sciences. Journal of the American Statistical Association, 111(515), 988–1003.",
)
SUPERVISED = Reference(
    "Blei & McAuliffe, 2007",
    "Blei, D. M., & McAuliffe, J. D. (2007). Supervised topic models. "
    "Advances in Neural Information Processing Systems, 20.",
)
TOPICS_OVER_TIME = Reference(
    "Wang & McCallum, 2006",
    "Wang, X., & McCallum, A. (2006). Topics over time: A non-Markov continuous-time model of topical trends. "
    "Proceedings of the 12th ACM SIGKDD International Conference on Knowledge Discovery and Data Mining.",
)
UNIGRAMS = Reference(
    "Nigam et al., 2000",
    "Nigam, K., McCallum, A. K., Thrun, S., & Mitchell, T. (2000). Text classification from labeled and unlabeled "
    "documents using EM. Machine Learning, 39, 103–134.",
)

SVI = Reference(
    "Hoffman et al., 2013",
    "Hoffman, M. D., Blei, D. M., Wang, C., & Paisley, J. (2013). Stochastic variational inference. "
    "Journal of Machine Learning Research, 14, 1303–1347.",
)
GIBBS = Reference(
    "Griffiths & Steyvers, 2004",
    "Griffiths, T. L., & Steyvers, M. (2004). Finding scientific topics. "
    "Proceedings of the National Academy of Sciences, 101(suppl. 1), 5228–5235.",
)
CVB0 = Reference(
    "Asuncion et al., 2009",
    "Asuncion, A., Welling, M., Smyth, P., & Teh, Y. W. (2009). On smoothing and inference for topic models. "
    "Proceedings of the 25th Conference on Uncertainty in Artificial Intelligence.",
)
PYRO = Reference(
    "Bingham et al., 2019",
    "Bingham, E., Chen, J. P., Jankowiak, M., Obermeyer, F., Pradhan, N., Karaletsos, T., Singh, R., Szerlip, P., "
    "Horsfall, P., & Goodman, N. D. (2019). Pyro: Deep universal probabilistic programming. "
    "Journal of Machine Learning Research, 20(28), 1–6.",
)
