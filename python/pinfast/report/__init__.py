"""How well a model does on labelled images.

`_evaluation` works out the figures and tables once, for the terminal and for `_page`, which lays
them out as one self-contained HTML page. `_promises` tests what the model promised.
"""

from pinfast.report._evaluation import Evaluation
from pinfast.report._page import html_page
from pinfast.report._promises import Promise, supported_precisions

__all__ = ["Evaluation", "Promise", "html_page", "supported_precisions"]
