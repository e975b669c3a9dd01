"""Maps of carotid wall thickness, its change and the significance of that change.

The public names are listed in `__init__.pyi`. They load on first use, so that the command line and the
window start at once.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
