"""The optimisers behind the one-vs-rest classifiers.

A `Solver` does its costly set-up once, then gives held-out scores or a solution at any
regularisation, so one kernel matrix serves every class, fold and candidate value. Rows leave a
problem by a weight of zero, whether they are held out or their label is ignored.

=================  ====================  ==========================================
Module             Serves                When
=================  ====================  ==========================================
``_svm``           `SVM`                 Rows or features are few
``_ridge``         `KernelRidge`         Rows or features are few
``_streaming``     Both, if linear       Both are many
``_sparse``        The sparse two        Under an L1 penalty
``_reweighting``   `SparseKFDA`          Under a concave penalty
=================  ====================  ==========================================
"""
