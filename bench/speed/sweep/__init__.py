"""Times every public name on a usual input, ten times that, and odd shapes.

Run ``python -m bench.speed.sweep [PATTERN]``. Each topic is a file of jobs; see `jobs.job`.
"""

import importlib

TOPICS = ("metrics", "confidence", "fusion", "classifiers", "saliency", "encoding")

# Public names with no work of their own. The jobs reach the base classes through their subclasses.
UNTIMED = {
    "classifiers": "Classifier GramClassifier Refinement",
    "confidence": "CoverageReport",
    "descriptors": "Extractor MAX_DESCRIPTORS SetLike remembering_tokens",
    "encoding": "CodebookEncoder Codes Encoder TooFewPointsError",
    "fusion": "FusionRule",
    "metrics": "PrecisionRecall Rejection Reliability",
    "pairwise": "",
    "saliency": "LearnedSaliency Saliency",
}


def all_jobs():
    from bench.speed.sweep.jobs import JOBS

    for topic in TOPICS:
        importlib.import_module(f"{__name__}.{topic}")
    return JOBS
