import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from pinfast.fusion import AveragePrecisionFusion, TunedFusion


def sources(indicator, strengths):
    """Scores like an SVM's, whose noise is partly shared and whose quality varies by class."""
    rng = np.random.default_rng(0)
    count, n_classes = len(strengths), indicator.shape[1]
    signal = np.array(strengths)[:, None, None] * rng.uniform(0.7, 1.3, (count, 1, n_classes))
    noise = 0.8 * rng.normal(size=(count, *indicator.shape)) + 0.6 * rng.normal(
        size=indicator.shape
    )
    return (0.3 * (signal * indicator + noise) - 1).astype(np.float32)


def test_average_precision_fusion(race):
    y = np.random.default_rng(1).random((2500, 20)) < np.r_[0.42, np.linspace(0.02, 0.1, 19)]
    scores = sources(y, (2.2, 1.7))
    found = {}

    def exact():
        found["exact"] = AveragePrecisionFusion().fit(scores, y)

    def grid():
        steps = np.linspace(0, 1, 101)
        found["grid"] = [
            max(average_precision_score(truth, (1 - t) * u + t * v) for t in steps)
            for truth, u, v in zip(y.T, scores[0].T, scores[1].T, strict=True)
        ]

    peer = "101-point grid, scikit-learn's AP"
    race("AP fusion, 2 x 2,500 x 20", exact, {peer: grid}, targets={peer: 1}, rounds=2)
    reached = average_precision_score(y, found["exact"].fuse(scores), average=None)
    assert (reached >= np.array(found["grid"]) - 1e-12).all()


def test_tuned_fusion(race):
    y = np.arange(3060) % 102
    scores = sources(np.eye(102)[y], (3.3, 2.5))
    race(
        "Tuned fusion with its cross-validation, 2 x 3,060 x 102",
        lambda: TunedFusion().fit(scores, y),
        {
            "one logistic stacker, scikit-learn": lambda: LogisticRegression().fit(
                np.hstack(scores), y
            )
        },
        rounds=3,
    )
