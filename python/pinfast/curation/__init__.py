"""Looking after a collection: wrong labels, what to label next, and look-alikes.

Everything here is worked out from a model's scores and its embeddings.
"""

from pinfast.curation._audit import audit, audit_model
from pinfast.curation._choosing import to_label
from pinfast.curation._findings import Audit
from pinfast.curation._look_alikes import LookAlikes, similar

__all__ = ["Audit", "LookAlikes", "audit", "audit_model", "similar", "to_label"]
