"""How well a model does on labelled images.

`_evaluation` works out the figures and tables once, for the terminal and for `_page`, which lays
them out as one self-contained HTML page. `_promises` tests what the model promised.
`_gallery` shows lists of images, such as an audit's, and shares `_elements` with `_page`.
"""

from pinfast.report._evaluation import Evaluation
from pinfast.report._gallery import gallery_page
from pinfast.report._page import html_page
from pinfast.report._promises import Promise, supported_precisions

__all__ = ["Evaluation", "Promise", "gallery_page", "html_page", "supported_precisions"]
