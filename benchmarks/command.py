"""The options, logging and report header that the benchmark commands share."""

import argparse
import json
import platform
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from benchmarks.worker import limit_threads
from spacy_bert_crf.util.errors import UserError

type Results = dict[str, Any]

CONFIG_DIRECTORY = Path(__file__).parents[1] / "configs"
LIBRARIES = ("spacy", "spacy-transformers", "torch", "transformers", "onnxruntime", "ctranslate2")
CPU_FEATURES = ("avx2", "avx512_vnni", "avx512_bf16", "amx_int8", "amx_bf16")


def create_parser(
    description: str | None, transformer: str = "google-bert/bert-base-chinese"
) -> argparse.ArgumentParser:
    """Return a parser with the options of every timing benchmark."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--transformer", default=transformer, help="default: %(default)s")
    add("--lang", default="zh", help="language of the data (default: %(default)s)")
    add("--threads", type=parse_positive, default=2, help="per system (default: %(default)s)")
    add("--rounds", type=parse_positive, default=3, help="default: %(default)s")
    add("--chars", type=parse_positive, default=5000, help="per timing (default: %(default)s)")
    add("--output", type=Path, help="also write the metrics of every round here, as JSON")
    return parser


def parse_positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, got {text}")
    return int(text)


def run_benchmark(
    args: argparse.Namespace,
    collect_results: Callable[[argparse.Namespace], Results],
    format_report: Callable[[Results], str],
) -> None:
    """Print the report under a header that names the machine, and write `args.output`."""
    # Workers import this module, and the import would count in their load time.
    from spacy_bert_crf.util.files import write_text
    from spacy_bert_crf.util.outputs import OutputKind, claim_output

    limit_threads(args.threads)
    kind = OutputKind("benchmark results", lambda path: b'"machine":' in path.read_bytes()[:20])
    try:
        with ExitStack() as stack:
            if args.output:
                stack.enter_context(claim_output(args.output, kind))
            results = {"machine": describe_machine(), "options": vars(args)}
            results |= collect_results(args)
            if args.output:
                write_text(args.output, json.dumps(results, indent=2, default=str))
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    print(
        f"{results['machine']}. Encoder {args.transformer}; threads: {args.threads}; interleaved "
        f"rounds: {args.rounds}, of {args.chars:,} characters.\n\n{format_report(results)}"
    )


def log_progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def order_round[Item](items: Iterable[Item], round_index: int) -> list[Item]:
    """Reverse `items` in odd rounds, so that no system always runs first."""
    return list(items)[:: -1 if round_index % 2 else 1]


def format_table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def format_f1_delta(baseline_counts: Any, counts: Any) -> str:
    """Format an F1 difference and its 95% interval, from (correct, predicted, gold) per text."""
    from spacy_bert_crf.evaluation.significance import paired_test

    delta = paired_test(baseline_counts, counts)
    return f"{100 * delta.f:+.2f} ({100 * delta.low:+.2f} to {100 * delta.high:+.2f})"


def describe_machine() -> str:
    cpuinfo_path = Path("/proc/cpuinfo")
    cpuinfo = cpuinfo_path.read_text() if cpuinfo_path.exists() else ""
    match = re.search(r"model name\s*: (.*)", cpuinfo)
    cpu = match[1] if match else platform.processor() or platform.machine()
    if features := [feature for feature in CPU_FEATURES if feature in cpuinfo.split()]:
        cpu += f" ({', '.join(features)})"
    installed = {package.name: package.version for package in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in LIBRARIES if name in installed)
    return f"{cpu}; Python {platform.python_version()}, {versions}"
