"""The kernels against the formulas of the Kitsune paper, stated plainly."""

import math
from collections import defaultdict

import numpy as np
import pytest
from scipy.special import expit

from tests.detectors.anomaly.traffic import random_packets
from xtriage.capture.packet import ICMP, SECOND
from xtriage.detectors.afterimage import DampedStatistics
from xtriage.detectors.autoencoder import Autoencoder
from xtriage.detectors.baseline import Baseline
from xtriage.detectors.kitsune import learning
from xtriage.explain.shap_anomaly import anomaly_shap
from xtriage.flows.features.afterimage import NAMES
from xtriage.progress import Task

DECAYS = (5, 3, 1, 0.1, 0.01)


def moments(history, decay):
    """Weight, mean and variance of (time, value) pairs, each weighed by its age at the last one."""
    if not history:
        return 0, 0, 0
    times, values = np.array(history).T
    weights = 2 ** (-decay * (np.maximum.accumulate(times)[-1] - np.maximum.accumulate(times)))
    mean = (weights * values).sum() / weights.sum()
    return weights.sum(), mean, (weights * (values - mean) ** 2).sum() / weights.sum()


def plain_statistics(packets):
    seen, products, residual = defaultdict(list), defaultdict(list), defaultdict(float)
    for packet in packets:
        time, size = (packet["time"] - packets["time"][0]) / SECOND, float(packet["ip_length"])
        src, dst = packet["src_low"], packet["dst_low"]
        ports = ("icmp", "icmp") if packet["protocol"] == ICMP else (packet["src_port"], packet["dst_port"])
        earlier = seen["pair", src, dst]
        gap = max(time - max(then for then, _ in earlier), 0) if earlier else 0
        row = []
        for own, value, peer in (
            (("sender", packet["src_mac"], src), size, None),
            (("host", src), size, ("host", dst)),
            (("pair", src, dst), gap, None),
            (("socket", src, ports[0]), size, ("socket", dst, ports[1])),
        ):
            seen[own].append((time, value))
            for decay in DECAYS:
                weight, mean, variance = moments(seen[own], decay)
                row += [weight, mean, variance]
                if peer:
                    _, peer_mean, peer_variance = moments(seen[peer], decay)
                    link = products[frozenset((own, peer)), decay]
                    link.append((time, (size - mean) * residual[peer, own, decay]))
                    residual[own, peer, decay] = size - mean
                    covariance, spread = moments(link, decay)[1], math.sqrt(variance * peer_variance)
                    correlation = np.clip(covariance / spread, -1, 1) if spread > 1e-6 else 0
                    row += [math.hypot(variance, peer_variance), math.hypot(mean, peer_mean), covariance, correlation]
        yield row


@pytest.mark.parametrize("seed", range(3))
def test_statistics_follow_the_formulas_across_batches_and_out_of_order(seed):
    packets = random_packets(seed, 250)
    packets["time"][100::7] -= SECOND // 5
    statistics = DampedStatistics()
    got = np.vstack([statistics.update(part) for part in np.split(packets, [1, 90])])
    np.testing.assert_allclose(got, list(plain_statistics(packets)), rtol=1e-4, atol=1e-4)


def test_a_spoofed_flood_far_larger_than_the_tables_does_not_displace_a_busy_host():
    busy, flood = random_packets(0, 401, hosts=2), random_packets(1, 50_000)
    flood["src_low"], flood["dst_low"], flood["time"] = 100 + np.arange(len(flood)), 99, busy["time"][-2]
    flooded = DampedStatistics(slots=64).update(np.concatenate([busy[:-1], flood, busy[-1:]]))
    np.testing.assert_array_equal(flooded[-1], DampedStatistics().update(busy)[-1])
    assert (flooded[400:-1, NAMES.index("HH_0.01_weight")] == 1).all()  # a reused slot starts empty


def plain_errors(autoencoder, rows):
    inputs = (np.minimum(rows[:, autoencoder.members], autoencoder.ceiling) - autoencoder.low) / autoencoder.span
    hidden = expit(inputs.astype(float) @ autoencoder.weights.T + autoencoder.hidden_biases)
    return np.sqrt(((inputs - expit(hidden @ autoencoder.weights + autoencoder.output_biases)) ** 2).mean(axis=1))


def test_training_is_gradient_descent_with_tied_weights():
    rng = np.random.default_rng(0)
    rows, weights = rng.random((300, 4), np.float32), rng.uniform(-0.25, 0.25, (3, 4))
    zeros, ones = np.zeros(4, np.float32), np.ones(4, np.float32)
    autoencoder = Autoencoder(np.arange(4), zeros, ones, ones, zeros.copy(), zeros[:3].copy(), weights.astype("f4"))
    autoencoder.learn(rows.T, np.arange(300))
    hidden_biases, output_biases = np.zeros(3), np.zeros(4)
    for row in rows:
        hidden = expit(weights @ row + hidden_biases)
        error = row - expit(hidden @ weights + output_biases)
        blame = weights @ error * hidden * (1 - hidden)
        weights += 0.1 * (np.outer(blame, row) + np.outer(hidden, error))
        hidden_biases += 0.1 * blame
        output_biases += 0.1 * error
    np.testing.assert_allclose(autoencoder.weights, weights, atol=1e-3)
    np.testing.assert_allclose(autoencoder.output_biases, output_biases, atol=1e-3)


@pytest.fixture(scope="module")
def learned():
    matrix = DampedStatistics().update(packets := random_packets(0, 3000))
    return learning.learn(Baseline(packets, matrix.T, np.arange(3000) // 10, 150), Task("", 1)), matrix


def test_the_score_is_the_last_autoencoders_error_on_the_others(learned):
    kitnet, matrix = learned
    rows = matrix[:700] * np.random.default_rng(0).choice([1, 1, 30], (700, 100)).astype(np.float32)
    *groups, last = kitnet.autoencoders
    with np.errstate(over="ignore"):
        expected = plain_errors(last, np.column_stack([plain_errors(group, rows) for group in groups]))
    np.testing.assert_allclose(kitnet.anomaly(rows) * kitnet.threshold, expected, rtol=1e-3)
    assert kitnet.anomaly(rows[333:334]) == kitnet.anomaly(rows)[333]


def test_groups_hold_each_feature_once_and_keep_correlated_ones_together():
    rng = np.random.default_rng(0)
    cause = np.arange(24) % 3
    columns = rng.normal(size=(3, 500))[cause] + 0.1 * rng.normal(size=(24, 500))
    groups = learning.correlated_groups(columns)
    assert sorted(sorted(group) for group in groups) == [list(range(first, 24, 3)) for first in range(3)]
    constant = learning.correlated_groups(np.ones((24, 500)))
    assert sorted(np.concatenate(constant)) == list(range(24)) and max(map(len, constant)) <= 10


def test_shap_adds_up_and_blames_the_feature_that_was_changed(learned):
    kitnet, matrix = learned
    rows, changed = matrix[1000:1030].copy(), NAMES.index("HpHp_1_weight")
    rows[:, changed] = 500
    values, base, output = anomaly_shap(kitnet, rows)
    np.testing.assert_allclose(base + values.sum(axis=1), kitnet.anomaly(rows), rtol=1e-4)
    assert (values.argmax(axis=1) == changed).all() and (output > 1).all()
    np.testing.assert_array_equal(anomaly_shap(kitnet, rows[17:18])[0][0], values[17])
