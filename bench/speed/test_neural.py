"""The "neural" preset, from files to scores, beside its backbone alone."""

import numpy as np
import pytest
from PIL import Image

from pinfast import Categorizer
from pinfast.datasets import read_voc

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


def test_preset(race, data):
    training = read_voc(data / "voc2007", "train")
    model = Categorizer.from_preset("neural", random_state=0)
    # Enough tokens for vocabularies of full size.
    model.fit(training.samples[:24], np.arange(24) % 2)
    paths, extractor = training.paths[-8:], model.sources["global"].extractor
    network = transformers.AutoModel.from_pretrained(extractor.model)

    def plain_batch():
        squares = np.stack([Image.open(path).resize((224, 224)) for path in paths])
        with torch.inference_mode():
            network(torch.from_numpy(squares).permute(0, 3, 1, 2) / 255)

    peers = {
        "its own backbone": lambda: extractor.transform(paths),
        "Transformers, one float32 batch": plain_batch,
    }
    race(
        '"neural" preset, 8 images',
        lambda: model.predict(paths),
        peers,
        dict.fromkeys(peers, round(1 / 1.3, 2)),
        rounds=2,
    )
