"""F1 on Resume against speed: python -m benchmarks.plot INFERENCE.json STOCK_F1 OUTPUT.svg

INFERENCE.json is the --output of benchmarks.inference, run with --gold. STOCK_F1 is stock spaCy's
score as benchmarks.against_stock prints it. The other peers are timed with untrained heads, so they
are drawn hollow, at the published F1 of the BERT and linear head that they would run.
"""

import argparse
import json
from pathlib import Path
from statistics import median

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.peers import PEERS

# yangjianxin1/LEBERT-NER-Chinese.
PUBLISHED_F1 = 96.10
STYLES = {
    "spacy-bert-crf": {"color": "#0b6bcb"},
    "spaCy, trained for the same time": {"color": "#c2410c", "marker": "s"},
    "Other peers, at the published F1 of BERT + softmax": {"color": "#555", "mfc": "white"},
}
# The offset of a label from its marker, in points, where it is not below the marker.
OFFSETS = {"transformers": (0, 8), "onnx": (16, 8), "model-best": (0, 8), "model-small": (0, 8)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in {"inference": Path, "stock_f1": float, "output": Path}.items():
        parser.add_argument(name, type=kind)
    args = parser.parse_args()
    results = json.loads(args.inference.read_bytes())
    candidate_group, stock_group, peer_group = STYLES
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes, legend = figure.subplots(), {}
    for name, metrics in results["systems"].items():
        if name == "stock":
            kind, f1 = stock_group, args.stock_f1
        elif name in PEERS:
            kind, f1 = peer_group, PUBLISHED_F1
        else:
            kind = candidate_group
            f1 = next(row["f1"] for row in results["quality"] if row["pipeline"] == name)
        point = median(metrics["sentences"]), f1
        (legend[kind],) = axes.plot(*point, **{"marker": "o", "ls": "", "ms": 7, **STYLES[kind]})
        title = PEERS[name].title.replace("`", "") if name in PEERS else name
        position = {"xytext": OFFSETS.get(name, (0, -15)), "textcoords": "offset points"}
        axes.annotate(title, point, ha="center", size=8, color=STYLES[kind]["color"], **position)
    axes.set(xscale="log", xlabel="Characters per second, on two cores", ylabel="Resume test F1")
    axes.set_xticks([1000, 3000, 10_000, 30_000], ["1,000", "3,000", "10,000", "30,000"])
    axes.margins(0.14, 0.15)
    axes.grid(alpha=0.25)
    axes.legend(legend.values(), legend, fontsize=8)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "plot"}):
        figure.savefig(args.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
