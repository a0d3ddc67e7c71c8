import pytest
import spacy

GOLD = [
    "张/B-PER 三/I-PER 在/O 北/B-LOC 京/I-LOC 市/I-LOC",
    "李/B-PER 四/I-PER 去/O 上/B-LOC 海/I-LOC",
    "长/B-机构 城/I-机构 招/O 人/O",
    "王/B-PER 五/I-PER 很/O 大/O 方/O",
    "天/O 气/O 好/O",
]
RULES = {
    "partial": {"张三": "PER", "李四": "PER", "北京": "LOC", "长城": "LOC", "大方": "LOC"},
    "exact": {
        **dict.fromkeys(["张三", "李四", "王五"], "PER"),
        **{"北京市": "LOC", "上海": "LOC", "长城": "机构"},
    },
}


@pytest.fixture(scope="session")
def rulers(tmp_path_factory):
    """A directory with a saved pipeline for each of RULES."""
    directory = tmp_path_factory.mktemp("rulers")
    for name, rules in RULES.items():
        nlp = spacy.blank("zh")
        patterns = [{"pattern": text, "label": label} for text, label in rules.items()]
        nlp.add_pipe("entity_ruler").add_patterns(patterns)
        nlp.to_disk(directory / name)
    return directory


@pytest.fixture
def gold_file(tmp_path):
    path = tmp_path / "gold.txt"
    blocks = (line.replace(" ", "\n").replace("/", " ") for line in GOLD)
    path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return path
