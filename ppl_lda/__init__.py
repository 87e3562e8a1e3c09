"""Topic models written once in Pyro, and fitted by every inference method."""

import lazy_loader

__version__ = "0.1.0"

# The names are those of __init__.pyi. They load on first use, so that --help need not wait for Torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
