"""A report of a corpus's statistics and problems, to read before training."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from spacy_bert_crf.corpus.findings import Splits, count_labels, find_problems
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.corpus.repairs import format_locations
from spacy_bert_crf.corpus.splits import SPLITS
from spacy_bert_crf.schemes.entity import split_by_depth
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.messages import escape_control_characters

_MAX_LISTED_CHARACTERS = 15


def check_files(
    train: Path,
    dev: Path | None = None,
    test: Path | None = None,
    *,
    transformer: str | None = None,
    **read_options: Any,
) -> str:
    """Return the report as text.

    Args:
        train: The training data.
        dev: The development data.
        test: The test data.
        transformer: An encoder. The report lists the characters that its vocabulary lacks.
        read_options: Keyword arguments of `read_records`.
    """
    splits = {
        name: read_records(path, **read_options)
        for name, path in zip(SPLITS, (train, dev, test))
        if path
    }
    sections = [
        _format_sizes(splits),
        _format_labels(splits),
        _format_characters(splits, transformer),
        _format_problems(splits),
    ]
    return "\n\n".join(
        filter(None, ("\n".join(map(escape_control_characters, lines)) for lines in sections))
    )


def _format_sizes(splits: Splits) -> Iterator[str]:
    columns = [_compute_statistics(records) for records in splits.values()]
    yield _format_row(list(splits), "")
    for title in columns[0]:
        yield _format_row([f"{column[title]:,}" for column in columns], title)


def _compute_statistics(records: list[Record]) -> dict[str, int]:
    lengths = sorted(len(record.text) for record in records)
    entity_lengths = [end - start for record in records for start, end, _ in record.entities]
    levels = [split_by_depth(record.entities) for record in records]
    outermost_count = sum(len(by_depth[0]) for by_depth in levels if by_depth)
    return {
        "texts": len(records),
        "texts with no entity": sum(not record.entities for record in records),
        "texts partly labelled": sum(bool(record.unknown) for record in records),
        "repeated texts": len(records) - len({record.text for record in records}),
        "characters": sum(lengths),
        "characters in the median text": lengths[len(lengths) // 2],
        "characters at the 95th percentile": lengths[len(lengths) * 95 // 100],
        "characters in the longest text": lengths[-1],
        "entities": len(entity_lengths),
        "entities inside or across another": len(entity_lengths) - outermost_count,
        "levels of nesting": max(map(len, levels)),
        "characters in the longest entity": max(entity_lengths, default=0),
    }


def _format_labels(splits: Splits) -> Iterator[str]:
    counts = [count_labels(records) for records in splits.values()]
    totals = [count.total() or 1 for count in counts]
    for label, _ in sum(counts, Counter()).most_common():
        yield _format_row(
            [f"{c[label]:,} {c[label] / n:4.0%}" for c, n in zip(counts, totals)], label
        )


def _format_row(cells: Sequence[str], title: str) -> str:
    # Titles come last because a terminal's width for Chinese labels cannot be relied on.
    return ("".join(cell.rjust(14) for cell in cells) + f"  {title}").rstrip()


def _format_characters(splits: Splits, transformer: str | None) -> Iterator[str]:
    counts = {name: Counter("".join(r.text for r in records)) for name, records in splits.items()}
    for name in list(splits)[1:]:
        unseen = counts[name].keys() - counts["train"].keys()
        yield _format_character_list(f"characters in {name} that train lacks", unseen, counts[name])
    if transformer:
        total_counts = sum(counts.values(), Counter())
        yield _format_character_list(
            f"characters unknown to {transformer}",
            _find_unknown_characters(transformer, total_counts),
            total_counts,
        )


def _format_character_list(title: str, characters: set[str], counts: Counter[str]) -> str:
    ranked = [character for character, _ in counts.most_common() if character in characters]
    fraction = sum(counts[character] for character in ranked) / counts.total()
    listed = " ".join(ranked[:_MAX_LISTED_CHARACTERS])
    return f"{title}: {len(ranked):,} ({fraction:.2%} of the text) {listed}".rstrip()


def _find_unknown_characters(transformer: str, characters: Counter[str]) -> set[str]:
    """Return the characters that have no wordpiece, even in lower case and at normal width."""
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(transformer, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"{transformer}: cannot load its tokenizer: {error}\n"
            "Pass a Hugging Face model's name or directory"
        ) from None

    def is_unknown(text: str) -> bool:
        return tokenizer.unk_token in tokenizer.tokenize(text)

    return {
        c
        for c in characters
        if is_unknown(c) and is_unknown(unicodedata.normalize("NFKC", c).lower())
    }


def _format_problems(splits: Splits) -> Iterator[str]:
    findings = find_problems(splits)
    for finding in findings:
        yield f"warning: {finding.message}"
        if finding.records:
            yield "  " + format_locations(
                [(record.file, record.line) for record in finding.records]
            )
    if not findings:
        yield "no problems found"
