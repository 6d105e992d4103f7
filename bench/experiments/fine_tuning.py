"""The preset "neural-fast" against fine-tuning its network, on one split of each field set.

    pip install --no-deps timm && python -m bench.experiments.fine_tuning

All layers are trained at 224 x 224 for 15 epochs, with random crops and flips, AdamW and a
one-cycle schedule. Both methods are timed from the files to the model, in CPU time on one thread.
"""

import argparse
import time

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from bench.experiments import neural, probes
from bench.experiments.presets import stored
from bench.experiments.tables import Table
from bench.experiments.trust import FIELDS, split
from pinfast.metrics import mean_class_accuracy
from tests.descriptors.networks.timm_reference import import_timm

EPOCHS, BATCH, LEARNING_RATE, LEAST_CROP = 15, 16, 1e-3, 0.75


def pictures(paths):
    return torch.from_numpy(np.concatenate([probes.prepared(path) for path in paths]))


def augmented(image, rng):
    side = image.shape[-1]
    height, width = (side * rng.uniform(LEAST_CROP, 1, 2)).astype(int)
    top, left = rng.integers(side - height + 1), rng.integers(side - width + 1)
    crop = image[None, :, top : top + height, left : left + width]
    crop = crop.flip(-1) if rng.random() < 0.5 else crop
    return torch.nn.functional.interpolate(crop, side, mode="bilinear")


def fine_tuned(network, paths, y):
    """A function from paths to their classes."""
    (classes, truth), images = np.unique(y, return_inverse=True), pictures(paths)
    rng, steps = np.random.default_rng(0), len(y) // BATCH
    network.reset_classifier(len(classes))
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, EPOCHS * steps)
    for _ in range(EPOCHS):
        for rows in np.array_split(rng.permutation(len(y)), steps):
            batch = torch.cat([augmented(images[row], rng) for row in rows])
            scores = network(batch.contiguous(memory_format=torch.channels_last))
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(scores, torch.from_numpy(truth[rows])).backward()
            optimizer.step()
            schedule.step()
    network.eval().requires_grad_(False)
    return lambda paths: classes[[int(network(pictures([path])).argmax()) for path in paths]]


def race(name):
    """For each method, its accuracy and its seconds of training."""
    training, y, test, truth = split(name, seed=0)
    torch.manual_seed(0)
    network = import_timm().create_model(f"hf-hub:{probes.NETWORKS['mobilenet'][0]}", True)
    network = network.to(memory_format=torch.channels_last)
    figures = []
    for train in (
        lambda: neural.fitted("neural-fast", training, y, n_jobs=1).predict,
        lambda: fine_tuned(network, training, y),
    ):
        with threadpool_limits(1):
            start = time.process_time()
            predict = train()
            seconds = time.process_time() - start
            figures += [100 * mean_class_accuracy(truth, predict(test)), seconds]
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fields", nargs="*", default=FIELDS)
    options = neural.read_options(parser)
    rows = {
        name: stored(options.output / f"{name}-fine-tuning.json", race, name)
        for name in options.fields
    }
    rows["Mean"] = np.mean(list(rows.values()), axis=0)
    lines = [[name, *(f"{x:.1f}" for x in figures)] for name, figures in rows.items()]
    header = ["Set", "neural-fast, %", "Seconds", "Fine-tuned, %", "Seconds"]
    print(Table("Against fine-tuning", header, lines).markdown())


if __name__ == "__main__":
    main()
