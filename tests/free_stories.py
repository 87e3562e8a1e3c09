"""Models that are not conjugate, as a user would write them. All but the first have no guide."""

import pyro
import pyro.distributions as dist
import torch

from ppl_lda import CTM, Choice, Optimal, TopicModel, free_dirichlet

K = 4


class DrawnCTM(CTM):
    """With a guide of its own, from which SVI draws."""

    def guide(self, batch):
        shape = batch.corpus_size, self.n_topics
        with pyro.plate("topics", self.n_topics):
            pyro.sample("beta", free_dirichlet("lambda", self.n_topics, batch.n_words))
        with batch.documents():
            loc = pyro.param("loc", lambda: torch.zeros(shape), event_dim=1)
            scale = pyro.param("scale", lambda: torch.full(shape, 0.5), dist.constraints.positive, event_dim=1)
            pyro.sample("x", dist.Normal(loc, scale).to_event(1))
        with batch.tokens():
            pyro.sample("z", Optimal(self.n_topics))


class Story(TopicModel):
    """LDA, in parts that a subclass replaces."""

    def topics(self, batch):
        with pyro.plate("topics", K):
            return pyro.sample("beta", dist.Dirichlet(torch.full([batch.n_words], 0.1)))

    def mixes(self, batch):
        with batch.documents():
            return pyro.sample("theta", dist.Dirichlet(torch.full([K], 0.3)))

    def model(self, batch):
        topics = self.topics(batch)
        mixes = self.mixes(batch)
        with batch.tokens():
            z = pyro.sample("z", Choice(mixes, batch.document))
            pyro.sample("w", Choice(topics, z), obs=batch.word)


class Hyperpriors(Story):
    """Their means are far too large."""

    def topics(self, batch):
        eta = pyro.sample("eta", dist.LogNormal(0.0, 2.0))
        with pyro.plate("topics", K):
            return pyro.sample("beta", dist.Dirichlet(eta.expand(batch.n_words)))

    def mixes(self, batch):
        alpha = pyro.sample("alpha", dist.Gamma(torch.ones(K), 0.2).to_event(1))
        with batch.documents():
            return pyro.sample("theta", dist.Dirichlet(alpha))


class BaseMeasure(Story):
    def mixes(self, batch):
        base = pyro.sample("base", dist.Dirichlet(torch.ones(K)))
        with batch.documents():
            return pyro.sample("theta", dist.Dirichlet(2 * base))


class LogisticNormal(Story):
    """One model in several spellings. The logits' standard deviation is the site `spread`."""

    def __init__(self, spelling):
        self.spelling = spelling

    def mixes(self, batch):
        spread = pyro.sample("spread", dist.LogNormal(0.0, 1.0))
        size = K - 1 if self.spelling in ("pad", "cat") else K
        scale = torch.ones(()) if self.spelling == "standardised" else spread
        with batch.documents():
            x = pyro.sample("x", dist.Normal(torch.zeros(size), scale).to_event(1))
        if self.spelling == "pad":
            x = torch.nn.functional.pad(x, (0, 1))
        elif self.spelling == "cat":
            x = torch.cat([x, torch.zeros_like(x[:, :1])], -1)
        elif self.spelling == "standardised":
            x = spread * x
        return torch.softmax(x, dim=-1)


class Deviations(Story):
    """Topics as a learned background plus deviations, whose spread is learned too."""

    def topics(self, batch):
        background = pyro.sample("background", dist.Normal(torch.zeros(batch.n_words), 1.0).to_event(1))
        spread = pyro.sample("spread", dist.LogNormal(0.0, 1.0))
        deviations = pyro.sample("deviations", dist.Normal(torch.zeros(K, batch.n_words), spread).to_event(2))
        return (background + deviations).softmax(-1)


class Logits(Story):
    """Topics from a parameter that starts at zero, or from a site whose prior ties topic k to word 5k."""

    def __init__(self, is_site):
        self.is_site = is_site

    def topics(self, batch):
        zeros = torch.zeros(K, batch.n_words)
        if not self.is_site:
            return pyro.param("logits", zeros).softmax(-1)
        seeds = torch.arange(batch.n_words) == 5 * torch.arange(K)[:, None]
        return pyro.sample("logits", dist.Normal(zeros + 4 * seeds, 2.0).to_event(2)).softmax(-1)


class Awkward(Story):
    """Computed topics whose sites have no mean, or no gradient at their means."""

    def __init__(self, kind):
        self.kind = kind

    def topics(self, batch):
        if self.kind == "cauchy":
            return pyro.sample("logits", dist.Cauchy(torch.zeros(K, batch.n_words), 1.0).to_event(2)).softmax(-1)
        left = pyro.sample("left", dist.Normal(torch.zeros(K, 5), 1.0).to_event(2))
        right = pyro.sample("right", dist.Normal(torch.zeros(5, batch.n_words), 1.0).to_event(2))
        return (left @ right).softmax(-1)


class Shifted(Story):
    """A covariate is added to a document's logits, and is no part of their prior. LKJ has no reparameterised draws."""

    def mixes(self, batch):
        slopes = pyro.sample("slopes", dist.Normal(torch.zeros(K), 1.0).to_event(1))
        root = pyro.sample("root", dist.LKJCholesky(K, 2.0))
        covariate = batch.per_document(lambda metadata: metadata["x"].astype("f4"))
        with batch.documents():
            noise = pyro.sample("noise", dist.MultivariateNormal(torch.zeros(K), scale_tril=root))
        return (covariate[:, None] * slopes + noise).softmax(-1)


class Walk(Story):
    """Topics take a random walk over the column "time", which one flat table holds."""

    periods = 4

    def model(self, batch):
        first = pyro.sample("first", dist.Normal(torch.zeros(K, batch.n_words), 2.0).to_event(2))
        steps = pyro.sample("steps", dist.Normal(torch.zeros(self.periods, K, batch.n_words), 0.4).to_event(3))
        topics = (first + steps.cumsum(0)).softmax(-1).flatten(0, 1)
        time = batch.per_document(lambda metadata: metadata["time"])
        mixes = self.mixes(batch)
        with batch.tokens():
            z = pyro.sample("z", Choice(mixes, batch.document))
            pyro.sample("w", Choice(topics, K * time[batch.document] + z), obs=batch.word)

    def topic_word(self, means):
        return (means["first"] + means["steps"].cumsum(0)).softmax(-1).mean(0)


class Verbosity(Story):
    """Each document has its own logit of using a background word, beside a Dirichlet mix."""

    def model(self, batch):
        topics = self.topics(batch)
        last_words = (torch.arange(batch.n_words) >= batch.n_words - 4) / 4.0
        with batch.documents():
            mixes = pyro.sample("theta", dist.Dirichlet(torch.full([K], 0.3)))
            logit = pyro.sample("logit", dist.Normal(-1.0, 1.0))
        with batch.tokens():
            s = pyro.sample("s", dist.Bernoulli(logits=logit[batch.document]))
            z = pyro.sample("z", Choice(mixes, batch.document))
            with pyro.poutine.mask(mask=s == 0):
                pyro.sample("w", Choice(topics, z), obs=batch.word)
            with pyro.poutine.mask(mask=s == 1):
                pyro.sample("filler", Choice(last_words), obs=batch.word)
