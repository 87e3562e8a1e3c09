"""The one training loop, and what it returns."""

import lazy_loader

# The names are those of __init__.pyi. They load on first use, so that `load` need not wait for Torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
