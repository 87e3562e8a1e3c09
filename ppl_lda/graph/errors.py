"""Why a model cannot be traced as it stands."""


class NotConjugate(ValueError):
    """The model is not one that this engine can fit rightly. `site` names the reason."""

    def __init__(self, site: str, reason: str | None = None) -> None:
        """Pyro raises an error again with one argument, its whole message."""
        super().__init__(site, reason)
        self.site = site

    def __str__(self) -> str:
        site, reason = self.args
        return site if reason is None else f"Cannot fit the site {site!r}: {reason}"


class NeedsDraws(NotConjugate):
    """A Dirichlet site turns out not to be conjugate, so the model must be traced again with that site drawn."""


class Varies(Exception):
    """The model does not take the same steps on every batch. The message says why."""
