"""A preset encoder in ONNX Runtime, with the fused operators that its optimiser gives a BERT."""

import concurrent.futures
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime.quantization import quantize_dynamic

from saim2_jax.features.pretrained import encoders
from saim2_jax.features.pretrained.presets import EncoderSpec

_FUSED = "com.microsoft"


def onnx_encoders(spec: EncoderSpec, folder: Path) -> dict[str, Callable]:
    """One unpadded text at a time, on every core: for reviews, that is its fastest way."""
    bert, floats, rounded = encoders.bert_of(spec), folder / "floats.onnx", folder / "bytes.onnx"
    onnx.save(_model(bert), floats)
    quantize_dynamic(
        floats,
        rounded,
        ["MatMul", "Attention"],
        per_channel=True,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1

    def encode(session: Any, texts: Sequence[str]) -> np.ndarray:
        def one(ids: list[int]) -> np.ndarray:
            inputs = {"ids": np.array([ids], np.int32), "types": np.zeros((1, len(ids)), np.int32)}
            return session.run(None, inputs)[0][0].mean(axis=0)

        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as threads:
            return np.array(list(threads.map(one, bert.token_ids(texts))))

    return {
        f"ONNX Runtime, {name}": encoders.unit_vectors(
            spec, functools.partial(encode, onnxruntime.InferenceSession(path, options))
        )
        for name, path in (("float32", floats), ("int8", rounded))
    }


def _model(bert: Any) -> onnx.ModelProto:
    nodes, weights = list[Any](), list[Any]()

    def node(kind: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """Inputs are the names of earlier outputs, or weights."""
        names = [each if isinstance(each, str) else weight(each) for each in inputs]
        results = [f"node {len(nodes)}.{number}" for number in range(outputs)]
        domain = "" if kind == "MatMul" else _FUSED
        nodes.append(
            onnx.helper.make_node(kind, names, results, results[0], None, domain, **attributes)
        )
        return results[0]

    def weight(array: Any) -> str:
        weights.append(onnx.numpy_helper.from_array(np.asarray(array), f"weight {len(weights)}"))
        return weights[-1].name

    def added(states: str, change: str, dense: Any, norm: Any) -> str:
        inputs = node("MatMul", change, dense["kernel"]), states, norm["scale"], norm["bias"]
        return node("SkipLayerNormalization", *inputs, dense["bias"], epsilon=epsilon)

    first, heads, epsilon = bert.inputs, bert.heads, bert.epsilon
    tables = (
        first["words"],
        first["positions"],
        first["type"][None],
        *map(first["norm"].get, ("scale", "bias")),
    )
    states = node("EmbedLayerNormalization", "ids", "types", *tables, outputs=2, epsilon=epsilon)
    for layer in bert.layers:
        joined, inner = layer["query_key_value"], layer["inner"]
        attended = node("Attention", states, joined["kernel"], joined["bias"], num_heads=heads)
        states = added(states, attended, layer["attention_output"], layer["attention_norm"])
        change = node("BiasGelu", node("MatMul", states, inner["kernel"]), inner["bias"])
        states = added(states, change, layer["output"], layer["output_norm"])
    declare, kinds = onnx.helper.make_tensor_value_info, onnx.TensorProto
    inputs = [declare(name, kinds.INT32, [1, "tokens"]) for name in ("ids", "types")]
    graph = onnx.helper.make_graph(
        nodes, "bert", inputs, [declare(states, kinds.FLOAT, None)], weights
    )
    versions = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid(_FUSED, 1)]
    return onnx.helper.make_model(graph, opset_imports=versions, ir_version=9)
