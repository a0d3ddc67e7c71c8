import re
from pathlib import Path


def test_documented_examples_run(trained_path, write_file, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/tagging.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    Path("model-best").symlink_to(trained_path)
    write_file("posts.csv", "id,body\n1,张三在北京。\n2,今天天气很好。\n")
    namespace = {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.S)), namespace)
    entities = namespace["entities"][["id", "text", "label"]]
    assert entities.values.tolist() == [["1", "张三", "PER"], ["1", "北京", "LOC"]]
