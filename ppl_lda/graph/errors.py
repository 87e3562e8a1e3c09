"""Why a model cannot be traced as it stands."""


class NotConjugate(ValueError):
    """The model is not one that this engine can fit rightly. `site` names the reason."""

    def __init__(self, site: str, reason: str) -> None:
        super().__init__(site, reason)
        self.site = site

    def __str__(self) -> str:
        return "Cannot fit the site {!r}: {}".format(*self.args)


class NeedsDraws(NotConjugate):
    """A Dirichlet site turns out not to be conjugate, so the model must be traced again with that site drawn."""


class Varies(Exception):
    """The model does not take the same steps on every batch. The message says why."""
