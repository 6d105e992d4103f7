"""A second look at the best few classes, after Yamasaki and Chen (2012).

``_exemplars`` trains one model per training row, ``_search`` chooses among the kinds of exemplar on
out-of-fold scores, and ``_stage`` applies the choice behind any first stage. ``_top_n`` and
``_baselines`` are whole classifiers, built on ``_base``.
"""
