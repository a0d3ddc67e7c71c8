"""F1 of pipelines on the same labeled text in other layouts and tokenizations.

    python -m benchmarks.layouts DATA MODEL [MODEL ...] [--words FILE]

Each layout is compared with a reference: the clean text, or for lists the same list with 、.
Gold words are those of --words, or else jieba's, split at the gold entities' boundaries. With
jieba's tokens, only entities whose boundaries are token boundaries are scored.
"""

import argparse
import random
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, batched, pairwise
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from benchmarks.command import format_table
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.evaluation.entities import compute_entity_scores, get_entities
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.loading import load_pipeline

LINE_WIDTH, STRAY_SPACE_RATE, LIST_LENGTH = 20, 0.1, 4
LIST_REFERENCE = "list with 、"


def insert_text(record: Record, insertions: dict[int, str]) -> Record:
    """Insert each text before the character at its offset."""
    shifts = list(accumulate(len(insertions.get(i, "")) for i in range(len(record.text))))
    text = "".join(insertions.get(i, "") + character for i, character in enumerate(record.text))
    entities = (Entity(s + shifts[s], e + shifts[e - 1], label) for s, e, label in record.entities)
    return Record(text, tuple(entities))


def replace_commas(record: Record) -> Record:
    inside = {i for entity in record.entities for i in range(entity.start, entity.end)}
    text = "".join(" " if c in "，、" and i not in inside else c for i, c in enumerate(record.text))
    return Record(text, record.entities)


def list_names(records: Sequence[Record], separator: str) -> list[Record]:
    """Return lists of the entities of `records`, in a fixed random order."""
    names = [(r.text[start:end], label) for r in records for start, end, label in r.entities]
    random.Random(0).shuffle(names)
    lists = []
    for group in batched(names, LIST_LENGTH, strict=False):
        starts = accumulate((len(name + separator) for name, _ in group), initial=0)
        entities = (Entity(s, s + len(name), label) for s, (name, label) in zip(starts, group))
        lists.append(Record(separator.join(name for name, _ in group), tuple(entities)))
    return lists


def find_jieba_boundaries(text: str) -> set[int]:
    import jieba

    jieba.setLogLevel("WARNING")
    return set(accumulate(map(len, jieba.cut(text)), initial=0))


def build_layouts(records: Sequence[Record]) -> dict[str, list[Record]]:
    rng = random.Random(0)

    def insert_all(text: str, find_offsets: Callable[[str], Iterable[int]]) -> list[Record]:
        return [
            insert_text(r, dict.fromkeys(set(find_offsets(r.text)) - {0}, text)) for r in records
        ]

    return {
        "clean": list(records),
        "wrapped": insert_all("\n", lambda text: range(0, len(text), LINE_WIDTH)),
        "spaced characters": insert_all(" ", lambda text: range(len(text))),
        "spaced words": insert_all(" ", find_jieba_boundaries),
        "stray spaces": insert_all(
            " ", lambda t: [i for i in range(len(t)) if rng.random() < STRAY_SPACE_RATE]
        ),
        "spaces for commas": list(map(replace_commas, records)),
        LIST_REFERENCE: list_names(records, "、"),
        "list with spaces": list_names(records, " "),
        "list with line breaks": list_names(records, "\n"),
    }


def score_layouts(nlp: Language, records: Sequence[Record]) -> dict[str, tuple[float, float]]:
    """Return each layout's F1 and that of its reference."""
    scores = {
        name: compute_f1(
            zip((r.entities for r in laid_out), predict(nlp, [r.text for r in laid_out]))
        )
        for name, laid_out in build_layouts(records).items()
    }
    return {
        n: (f1, scores[LIST_REFERENCE if n.startswith("list") else "clean"])
        for n, f1 in scores.items()
    }


def score_tokenizations(
    nlp: Language, records: Sequence[Record], words: Sequence[Sequence[str]] | None
) -> dict[str, tuple[float, float]]:
    """Return the F1 with word tokens, and that with characters on the same entities."""
    jieba_boundaries = [find_jieba_boundaries(record.text) for record in records]
    gold_boundaries = [
        (locate_words(record.text, words[index]) if words else jieba_boundaries[index])
        | {offset for entity in record.entities for offset in entity[:2]}
        for index, record in enumerate(records)
    ]
    clean, scores = predict(nlp, [record.text for record in records]), {}
    for name, boundaries in (("gold words", gold_boundaries), ("jieba words", jieba_boundaries)):
        docs = []
        for record, offsets in zip(records, boundaries):
            tokens = [record.text[start:end] for start, end in pairwise(sorted(offsets))]
            docs.append(Doc(nlp.vocab, words=tokens, spaces=[False] * len(tokens)))
        f1, reference = (
            compute_f1(map(select_aligned, records, predictions, boundaries))
            for predictions in (predict(nlp, docs), clean)
        )
        scores[name] = f1, reference
    return scores


def locate_words(text: str, words: Sequence[str]) -> set[int]:
    boundaries, end = {0, len(text)}, 0
    for word in words:
        start = text.index(word, end)
        boundaries |= {start, end := start + len(word)}
    return boundaries


def select_aligned(
    record: Record, predicted: list[Entity], boundaries: set[int]
) -> tuple[list[Entity], list[Entity]]:
    """Leave out the gold entities off `boundaries`, and the predictions that overlap them."""
    misaligned = [e for e in record.entities if not {e.start, e.end} <= boundaries]
    kept = [
        p for p in predicted if not any(p.start < e.end and e.start < p.end for e in misaligned)
    ]
    return [entity for entity in record.entities if entity not in misaligned], kept


def predict(nlp: Language, texts: Sequence[str | Doc]) -> list[list[Entity]]:
    return list(map(get_entities, nlp.pipe(texts)))


def compute_f1(pairs: Iterable[tuple[Sequence[Entity], Sequence[Entity]]]) -> float:
    return 100 * compute_entity_scores(pairs)["micro"]["f"]


def read_words(path: Path) -> list[list[str]]:
    """Read the second column of a file in CoNLL-U's layout."""
    sentences = path.read_text("utf-8").strip().split("\n\n")
    return [[row.split("\t")[1] for row in s.splitlines() if row[0] != "#"] for s in sentences]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--words", type=Path, help="the same sentences in CoNLL-U's layout")
    parser.add_argument("--gpu-id", type=int, default=-1)
    args = parser.parse_args()
    records, words = read_records(args.data), args.words and read_words(args.words)
    for model in args.models:
        nlp = load_pipeline(model, gpu_id=args.gpu_id)
        scores = score_layouts(nlp, records) | score_tokenizations(nlp, records, words)
        rows = (
            [name, f"{f1:.2f}", f"{f1 - reference:+.2f}"]
            for name, (f1, reference) in scores.items()
        )
        print(f"{model}\n\n{format_table(['Layout', 'F1', 'Change'], rows)}\n")


if __name__ == "__main__":
    main()
