"""Looking after a collection: wrong labels, what to label next, and look-alikes.

Everything here is worked out from a model's held-out scores and its embeddings.
"""

from pinfast.curation._audit import Audit, audit, audit_model

__all__ = ["Audit", "audit", "audit_model"]
