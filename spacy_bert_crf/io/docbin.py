"""Writing Docs in spaCy's `.spacy` format."""

import struct
from typing import Any

from spacy.attrs import ENT_TYPE, ORTH, SPACY
from spacy.tokens import Doc, DocBin
from srsly.msgpack import Packer

_SPAN = struct.Struct(">QQQllll")


class EntityDocBin(DocBin):
    """A `DocBin` of tokens, entities, span groups and user data.

    `DocBin.add` looks up nine strings for each token, and creates a `Packer`, which scans the
    installed plugins, for each Doc and each span group.
    """

    def __init__(self) -> None:
        super().__init__(attrs=["ENT_IOB", "ENT_TYPE"], store_user_data=True)
        self._string_keys: set[int] = set()
        self._packer = Packer(use_bin_type=True)

    def add(self, doc: Doc) -> None:
        """Append `doc`."""
        self.tokens.append(doc.to_array(self.attrs))
        self.spaces.append(doc.to_array([SPACY]).reshape(-1, 1).astype(bool))
        self.flags.append({"has_unknown_spaces": False})
        self.cats.append({})
        self.user_data.append(self._packer.pack(doc.user_data))
        self.span_groups.append(self._pack_span_groups(doc))
        keys: set[Any] = set(doc.to_array([ORTH, ENT_TYPE]).ravel().tolist())
        keys.update(span.label for group in doc.spans.values() for span in group)
        self.strings.update(doc.vocab.strings[key] for key in keys - self._string_keys)
        self._string_keys |= keys

    def _pack_span_groups(self, doc: Doc) -> bytes:
        """Return the value of `doc.spans.to_bytes()`."""
        groups: dict[bytes, list[str]] = {}
        for key, group in doc.spans.items():
            spans = [
                _SPAN.pack(s.id, s.kb_id, s.label, s.start, s.end, s.start_char, s.end_char)
                for s in group
            ]
            packed = self._packer.pack({"name": group.name, "attrs": group.attrs, "spans": spans})
            groups.setdefault(packed, []).append(key)
        return self._packer.pack(groups or [])
