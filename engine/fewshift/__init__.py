"""Few-shot image classification under attribute shift. See docs/api.md.

Names are imported on first use, so that ``import fewshift`` does not wait for torch. They are
listed in ``__init__.pyi``.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
