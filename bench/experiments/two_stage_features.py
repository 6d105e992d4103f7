"""The Gram matrices of Caltech-101 under the encoders of Yamasaki and Chen's experiments.

Vocabularies are learned on VOC's training images, so one matrix serves every split.
"""

import joblib
import numpy as np
from sklearn.base import clone

from bench.experiments.protocols import voc_split
from pinfast.descriptors import ORH
from pinfast.encoding import ImageEncoder, LLCEncoder, SparseCodingEncoder, VLADEncoder
from pinfast.vectors import Vectors

PAPER_SIFT = ORH(16, 6, 1, max_pixels=300 * 300)
ENCODERS = {
    "ScSPM": ImageEncoder(PAPER_SIFT, SparseCodingEncoder(), random_state=0),
    "LLC": ImageEncoder(PAPER_SIFT, LLCEncoder(), random_state=0),
    "VLAD": ImageEncoder(
        ORH(16, 3, root=True, max_pixels=300 * 300),
        VLADEncoder(512, 100, position=1),
        random_state=0,
    ),
}


def gram_matrix(encoder, dataset, cache, n_jobs=None):
    """The dot products of all the images' vectors, kept in ``cache`` under the settings' hash."""
    names = [path.parts[-2:] for path in dataset.paths]
    key = joblib.hash([type(encoder.encoder).__name__, repr(encoder.get_params()), names])
    path = cache / f"gram-{key}.npy"
    if not path.exists():
        fitted = clone(encoder).set_params(n_jobs=n_jobs).fit(voc_split()[0].samples)
        with Vectors(len(names), fitted.encoder_.length_, cache_dir=cache) as vectors:
            for row, vector in enumerate(fitted.stream(dataset.samples)):
                vectors[row] = vector
            gram = vectors.gram(n_jobs)
        cache.mkdir(parents=True, exist_ok=True)
        np.save(path.with_suffix(".part.npy"), gram)
        path.with_suffix(".part.npy").replace(path)
    return np.load(path)
