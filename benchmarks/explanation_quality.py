"""How true each method is of each model, as docs/methods/explanations.md defines it. Needs XTRIAGE_DATA.

python benchmarks/explanation_quality.py [--flows N] [MODEL...]

It measures the bundled models, or those that are named, and writes their rows into that page.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from explaining import LimePackage, held_out, shared_top, training_rows
from scipy.stats import spearmanr
from threadpoolctl import threadpool_limits

from xtriage.explain.counterfactual import changed, nearest_counterfactual
from xtriage.explain.distribution import training_distribution
from xtriage.explain.donors import typical_values
from xtriage.explain.lemna import lemna
from xtriage.explain.lime import lime_effects, lime_weights
from xtriage.explain.local_fits import agreement_of
from xtriage.explain.local_lime import LocalLime
from xtriage.explain.overview import Overview
from xtriage.explain.scale import Scale, r_squared
from xtriage.explain.shap import shap_values
from xtriage.model.model import Model
from xtriage.model.store import bundled_models, load_model

sys.path.insert(0, str(Path(__file__).parent.parent / "scripts"))
from pages import DOCS, table, write_block

FIT_HEADINGS = [
    "Model", "Flows", "Fidelity", "Real donors", "On the score", "Classic", "Same verdict", "Agrees with SHAP",
    "Exact effects agree", "Counterfactual found; features",
]  # fmt: skip
METHOD_HEADINGS = [
    "Model", "Method", "Fall, top 1", "Top 3", "Top 5", "Monotonicity", "Deduction", "Augmentation", "Synthetic",
    "Same, again", "Same, nudged",
]  # fmt: skip
DONORS, DONORS_OF_A_FALL = 50, 500
"""With 50 donors, the gap between two methods' falls varies by 0.03 either way from one draw to the next."""
NEIGHBOURS_A_FEATURE = 40
TESTED_TOP = 3
REPEATED = 20
NOISE = 0.05

Method = Callable[[np.ndarray], np.ndarray]


def shown(share: float) -> str:
    return f"{share * 100:.0f} %"


class Quality:
    """Flagged flows that the model was not trained on, and normal ones to take replacement values from."""

    def __init__(self, model: Model, flows: int) -> None:
        self.model, self.random, self.lime = model, np.random.default_rng(0), LocalLime(model)
        matrix = held_out(model)
        family = model.score(matrix).family
        # As many of each class, or one scan would be most of the flows.
        classes = np.unique(family[family >= 0])
        self.flows = np.vstack([matrix[family == each][: -(-flows // len(classes))] for each in classes])
        self.normal = matrix[family < 0]
        self.donors = self.normal[:DONORS]
        self.single_falls = self.each_alone(model.probability)

    def falls(self, replaced: np.ndarray, output: Method, donors: int = DONORS_OF_A_FALL) -> np.ndarray:
        """How far each flow's output falls when its `replaced` features take a normal flow's values."""
        mixed = np.where(replaced[..., None, :], self.normal[:donors], self.flows[:, None])
        mixed = mixed.reshape(-1, self.flows.shape[1])
        return output(self.flows) - output(mixed).reshape(len(self.flows), -1).mean(axis=1)

    def each_alone(self, output: Method) -> np.ndarray:
        return np.column_stack([self.falls(one, output, DONORS) for one in np.eye(self.flows.shape[1], dtype=bool)])

    def lemna_tests(self, top: np.ndarray) -> list[float]:
        """Deduction, augmentation and synthetic: the share that is flagged of the rows that each test makes."""
        typical, flows = typical_values(self.model), self.flows
        into_normal = np.where(top[:, None], flows[:, None], self.donors).reshape(-1, flows.shape[1])
        made = np.where(top, typical, flows), into_normal, np.where(top, flows, typical)
        return [float(self.model.score(rows).attack.mean()) for rows in made]

    def figures(self, method: Method) -> list[str]:
        weights, some = method(self.flows), slice(None, None, -(-len(self.flows) // REPEATED))
        places = np.argsort(np.argsort(-weights, kind="stable"))
        correlations = [
            spearmanr(own, falls).statistic
            for own, falls in zip(weights, self.single_falls, strict=True)
            if np.ptp(own) and np.ptp(falls)
        ]
        return [
            *(f"{self.falls(places < top, self.model.probability).mean():.2f}" for top in (1, 3, 5)),
            f"{np.mean(correlations):z.2f}",
            *map(shown, self.lemna_tests(places < TESTED_TOP)),
            *(shown(shared_top(weights[some], method(flows[some]))) for flows in (self.flows, self.nudged())),
        ]

    def nudged(self) -> np.ndarray:
        moved = self.flows * np.random.default_rng(1).uniform(1 - NOISE, 1 + NOISE, self.flows.shape)
        is_whole = list(map(training_distribution(self.model).is_whole, range(self.flows.shape[1])))
        moved = np.where(is_whole, np.rint(moved), moved)
        is_category = np.isin(self.model.card.features, list(self.model.card.categories))
        return np.where(is_category, self.flows, moved).astype(np.float32)

    def methods(self) -> Iterator[tuple[str, Method]]:
        model = self.model
        yield "LIME", lambda flows: np.array([fit.effects for fit in self.lime.fits(flows)])
        yield "SHAP", lambda flows: shap_values(model, flows).values
        yield "LEMNA", lambda flows: np.array([lemna(model, flow).weights for flow in flows])
        yield "Classic LIME", lambda flows: lime_effects(model, flows, lime_weights(model, flows).weights)
        yield "`lime` package", LimePackage(model, training_rows(model))
        yield "Permutation", lambda flows: np.broadcast_to(Overview.of(model).permutation[0], flows.shape)
        yield "Random", lambda flows: self.random.random(flows.shape)

    def agreeing(self, effects: np.ndarray) -> float:
        names, shap = self.model.card.features, shap_values(self.model, self.flows).values
        named = ([dict(zip(names, row, strict=True)) for row in rows] for rows in (shap, effects))
        return float(np.mean([each.agree for each in map(agreement_of, *named)]))

    def fits(self) -> list[str]:
        model, scale, fits = self.model, Scale(self.model), list(self.lime.fits(self.flows))
        donors = np.random.default_rng(2).choice(self.normal, NEIGHBOURS_A_FEATURE * self.flows.shape[1])
        is_replaced = np.random.default_rng(3).random(donors.shape) < self.lime.replaced / donors.shape[1]
        cells, fidelities = self.lime.sweep.cells.locate(donors), []
        for flow, fit in zip(self.flows, fits, strict=True):
            outputs = scale(np.where(is_replaced, donors, flow))
            fitted = scale.limited(fit.prediction + (fit.heights[cells] * is_replaced).sum(axis=1))
            on_scores = r_squared(scale.scores(outputs), scale.scores(fitted))
            fidelities.append((self.lime.fidelity(flow, fit), r_squared(outputs, fitted), on_scores))
        others = [(flow, nearest_counterfactual(model, flow)) for flow in self.flows]
        sizes = [changed(flow, other).sum() for flow, other in others if other is not None]
        return [
            str(len(fits)),
            *(f"{median:.2f}" for median in np.median(fidelities, axis=0)),
            f"{np.median(lime_weights(model, self.flows).fidelity):.2f}",
            shown(np.mean([fit.prediction > scale.threshold for fit in fits])),
            shown(self.agreeing(np.array([fit.effects for fit in fits]))),
            shown(self.agreeing(self.each_alone(scale))),
            f"{shown(len(sizes) / len(others))}; {np.mean(sizes):.1f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="measure these, and keep the others' rows")
    parser.add_argument("--flows", type=int, default=200)
    arguments = parser.parse_args()
    page = DOCS / "methods" / "explanations.md"
    fits, methods = _rows(page, "fits"), _rows(page, "methods")
    with threadpool_limits(1, "blas"):
        for name in arguments.models or bundled_models():
            quality = Quality(load_model(name), arguments.flows)
            fits[name] = [[name, *quality.fits()]]
            methods[name] = [[name, title, *quality.figures(method)] for title, method in quality.methods()]
    for block, headings, rows in (("fits", FIT_HEADINGS, fits), ("methods", METHOD_HEADINGS, methods)):
        write_block(page, block, table([headings, *(row for name in bundled_models() for row in rows.get(name, []))]))


def _rows(page: Path, block: str) -> dict[str, list[list[str]]]:
    """Those that a block holds now, by model."""
    lines = page.read_text().partition(f"<!-- {block} -->\n")[2].partition("<!-- end -->")[0].splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines[2:]]
    return {row[0]: [other for other in rows if other[0] == row[0]] for row in rows}


if __name__ == "__main__":
    main()
