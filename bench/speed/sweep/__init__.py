"""Times every public name on a usual input, ten times that, and odd shapes.

Run ``python -m bench.speed.sweep [PATTERN]``. Each topic is a file of jobs; see `jobs.job`.
"""

import importlib

TOPICS = ("metrics", "confidence", "fusion", "classifiers", "saliency", "encoding")

# Public names with no work of their own. The jobs reach the base classes through their subclasses.
UNTIMED = {
    "classifiers": "Classifier GramClassifier KernelClassifier Refinement",
    "confidence": "CoverageReport",
    "descriptors": "Extractor MAX_DESCRIPTORS SetLike remembering_tokens",
    "encoding": "CodebookEncoder Codes Encoder PyramidLike TooFewPointsError View mirror_image",
    "fusion": "FusionRule",
    "metrics": "PrecisionRecall Rejection Reliability",
    "pairwise": "",
    "saliency": "Grid LearnedSaliency Saliency",
}


def all_jobs():
    from bench.speed.sweep.jobs import JOBS

    for topic in TOPICS:
        importlib.import_module(f"{__name__}.{topic}")
    return JOBS
