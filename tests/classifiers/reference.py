"""The sparse Fisher discriminant as its plain dense iteration."""

import numpy as np


def dense_kfda(K, Y, q=0, rho=None):
    """Training scores, n x C, for a boolean indicator. q = 0 is the Jeffreys prior."""
    n = len(K)
    F = K - K.mean(axis=0, dtype=np.float64)
    G = F.T @ F
    T = np.where(Y, n / Y.sum(axis=0), -n / (~Y).sum(axis=0))
    H = F.T @ T
    starts = np.linalg.solve(G + 1e-2 * np.trace(G) / n * np.eye(n), H)
    scores = []
    for positive, t, h, a in zip(Y.T, T.T, H.T, starts.T, strict=True):
        noise, live = rho * q if q else t.var() / 4, np.arange(n)
        for _ in range(500):
            kept = np.abs(a) >= 1e-8 * np.abs(a).max()
            live, old = live[kept], a[kept]
            u = np.abs(old) ** (1 - q / 2)
            system = u[:, None] * G[np.ix_(live, live)] * u + noise * np.eye(len(live))
            a = u * np.linalg.solve(system, u * h[live])
            if np.linalg.norm(a - old) <= 1e-6 * np.linalg.norm(old):
                break
        f = F[:, live] @ a
        upper, lower = f[positive].mean(), f[~positive].mean()
        scores.append((2 * f - upper - lower) / (upper - lower) if upper > lower else 0 * f)
    return np.transpose(scores)
