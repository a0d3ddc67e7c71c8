"""The key and column names that labeled files use, by role. A new layout is a new name here."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.messages import quote_value

# In order of precedence. Case, spaces and punctuation in a name are ignored.
_NAMES_BY_ROLE = {
    "text": """text original_text data content sentence context raw_text sent utterance utt document
        input query text_a 文本 原文 句子 正文 内容""",
    "tokens": """tokens tokenized_text words str_words chars characters token word char character
        form 字 字符 词 词语 单词 text sentence 文本""",
    "tags": """ner_tags ner_tag ner_labels ner_label ner gold gold_label gold_tag true_label
        true_tag bio_tags bio_tag bio_label bio_anno bio iob_tags iob_tag iob entity_tag tags labels
        label tag slots ne entity 标签 标注 实体标签""",
    "prediction": """prediction predictions pred preds predicted pred_label pred_tag
        predicted_label predicted_tag y_pred guess 预测 预测标签 预测结果""",
    "sentence": """sentence_id sent_id sentence_idx sentence_no sentence_number sentence sent
        句子编号 句子id 句子序号 句号 句子""",
    "spans": """ents spans entities label labels annotations ner annotation entity_list
        entity_mentions golden_entity_mentions entity_spans span_list result_list mentions
        mention_data named_entities entity denotations markup tags slots span_pos_label event_list
        spo_list 实体 实体列表 标注""",
    # Lists of spans inside a span object.
    "children": "arguments points",
    "start": """start start_offset start_pos start_char char_start begin begin_offset start_idx
        start_index start_position start_ind span_start pos_b from token_start argument_start_index
        trigger_start_index offset 起始位置 开始位置 起始 开始""",
    "end": """end end_offset end_pos end_char char_end end_idx end_index end_position end_ind
        span_end pos_e to token_end stop 结束位置 终止位置 结束""",
    "range": """span char_span span_position entity_index char_offset offset offsets pos position
        location loc range index indices 位置""",
    "label": """label labels entity_type label_type entity_label ent_type event_type type tag
        category class entity_group ner obj slot prompt 实体类型 实体类别 类型 类别 标签
        entity name role""",
    "mention": """text mention entity entity_text entity_name name word ent span_text surface
        argument trigger span 实体 实体名 实体名称""",
}
# The roles that `--fields` can set.
_USER_ROLES = [role for role in _NAMES_BY_ROLE if role not in ("prediction", "children")]


@lru_cache(maxsize=4096)
def normalize_name(name: object) -> str:
    """Return `name` in lower case, without spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(name)).casefold()) or str(name)


class FieldMap:
    """Finds the keys of an object, or the columns of a header, that have a role.

    Args:
        overrides: The user's name for a role, which replaces the built-in names.
    """

    def __init__(self, overrides: Mapping[str, str]) -> None:
        if unknown := sorted(overrides.keys() - set(_USER_ROLES)):
            raise UserError(
                f"--fields has the unknown role {quote_value(unknown[0])}: write ROLE=NAME, where "
                f"ROLE is one of {', '.join(_USER_ROLES)}"
            )
        self.overrides = dict(overrides)
        self._names = {
            role: [normalize_name(n) for n in ([overrides[role]] if role in overrides else names)]
            for role, names in zip(_NAMES_BY_ROLE, map(str.split, _NAMES_BY_ROLE.values()))
        }
        self._match_names = lru_cache(maxsize=4096)(self._match_names_uncached)

    def find_keys(self, keys: Iterable[Any], role: str) -> list[Any]:
        """Return those of `keys` that have `role`, in order of precedence."""
        return self._match_names(tuple(keys), role)

    def find_item(
        self, row: Mapping[Any, Any], role: str, is_valid: Callable[[Any], object] = lambda _: True
    ) -> tuple[Any, Any]:
        """Return the first key with `role` whose value `is_valid`, and that value, or two Nones."""
        for key in self._match_names(tuple(row), role):
            if is_valid(row[key]):
                return key, row[key]
        return None, None

    def _match_names_uncached(self, keys: tuple[Any, ...], role: str) -> list[Any]:
        by_name = {normalize_name(key): key for key in reversed(keys)}
        return [by_name[name] for name in self._names[role] if name in by_name]
