"""Writing the int8 graphs that ONNX Runtime chooses between."""

from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_model

from benchmarks.peers.classifier import build_classifier
from spacy_bert_crf.util.errors import UserError

INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


def write_graphs(transformer: str, directory: Path) -> None:
    model = build_classifier(transformer, directory, attn_implementation="eager")
    source = directory / "float32.onnx"
    torch.onnx.export(
        model,
        tuple(torch.ones(2, 8, dtype=torch.long) for _ in INPUTS),
        source,
        input_names=INPUTS,
        output_names=["logits"],
        dynamic_axes={name: {0: "row", 1: "wordpiece"} for name in [*INPUTS, "logits"]},
        opset_version=17,
        dynamo=False,
    )
    _quantize_graph(onnx.load(source), directory / "plain.onnx")
    for variant, operator in (("fused", "Attention"), ("multi-head", "MultiHeadAttention")):
        options = FusionOptions("bert")
        options.use_multi_head_attention = operator == "MultiHeadAttention"
        fused = optimize_model(
            str(source),
            num_heads=model.config.num_attention_heads,
            hidden_size=model.config.hidden_size,
            optimization_options=options,
        )
        if fused.get_fused_operator_statistics()[operator] != model.config.num_hidden_layers:
            raise UserError(f"{transformer}: ONNX Runtime cannot fuse its attention: pass a BERT")
        fused.topological_sort()
        _quantize_graph(fused.model, directory / f"{variant}.onnx")
    source.unlink()


def _quantize_graph(graph: onnx.ModelProto, path: Path) -> None:
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(graph, path, weight_type=QuantType.QInt8, extra_options=options)
