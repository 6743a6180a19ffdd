"""A model of the BERT family, read from its files and run by JAX or by our native kernels."""

import concurrent.futures
import copy
import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from safetensors import safe_open
from tokenizers import BertWordPieceTokenizer, Tokenizer

from saim2_jax.features.pretrained import kernels
from saim2_jax.features.pretrained.hub import TOKENIZER, VOCABULARY, WEIGHTS, ModelFiles
from saim2_jax.features.pretrained.packing import shortened
from saim2_jax.features.pretrained.presets import EncoderSpec
from saim2_jax.processor import usable_threads

if TYPE_CHECKING:
    from saim2_jax.features.pretrained.bert_in_jax import BertInJax

Params = dict[str, Any]
_CHARACTERS_PER_TOKEN = 100  # An upper bound, so that very long texts can be cut first.
_POOLING_FLAGS = {"mean_tokens": "mean", "cls_token": "cls", "max_tokens": "max"}
_DENSE = {
    "attention_output": "attention.output.dense",
    "inner": "intermediate.dense",
    "output": "output.dense",
}
_NORMS = {"attention_norm": "attention.output.LayerNorm", "output_norm": "output.LayerNorm"}


def pooling_of(files: ModelFiles) -> str | None:
    """The model's pooling, or None if it has any part that `BertEncoder` cannot run.

    Args:
        files: The model's files.
    """
    config, modules = files.settings("config.json"), files.settings("modules.json")
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    is_plain = (
        config.get("model_type") in ("bert", "xlm-roberta", "roberta")
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("auto_map")
        and kinds in ([], ["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
        and not (modules and modules[0]["path"])
        and not files.settings("config_sentence_transformers.json").get("default_prompt_name")
    )
    tokenizer = files.settings("tokenizer_config.json").get("tokenizer_class") or "BertTokenizer"
    is_wordpiece = tokenizer.removesuffix("Fast") == "BertTokenizer" and files.has(VOCABULARY)
    is_wordpiece &= not files.settings("added_tokens.json")
    if not (is_plain and (is_wordpiece or files.has(TOKENIZER)) and files.has(WEIGHTS)):
        return None
    flags = files.settings(f"{modules[1]['path']}/config.json") if modules else {}
    chosen = [k.removeprefix("pooling_mode_") for k, on in flags.items() if "_mode_" in k and on]
    modes = [_POOLING_FLAGS.get(k, k) for k in chosen] or [flags.get("pooling_mode", "mean")]
    return modes[0] if len(modes) == 1 and modes[0] in _POOLING_FLAGS.values() else None


def rounds(spec: EncoderSpec) -> bool:
    """Whether the encoder of `spec` has its dense products in 8 bits on this machine."""
    return spec.bits == 8 and kernels.available()


class BertEncoder:
    """A tokenizer, the transformer's layers and a pooling.

    Args:
        files: The model's files.
        spec: Chooses the last layer, the longest text and the precision.
        pooling: From `pooling_of`.
    """

    def __init__(self, files: ModelFiles, spec: EncoderSpec, pooling: str) -> None:
        config, own = files.settings("config.json"), files.settings("sentence_bert_config.json")
        self._spec, self._pooling, self._lower_case = spec, pooling, own.get("do_lower_case")
        self._tokenizer = _tokenizer(files)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self.heads, self.epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._inner_units, tensor = config["intermediate_size"], _Tensors(files)
        # RoBERTa's positions begin after its padding token's id.
        first = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        self.inputs: Params = {
            "words": tensor("embeddings.word_embeddings.weight"),
            "positions": tensor("embeddings.position_embeddings.weight")[first:],
            "type": tensor("embeddings.token_type_embeddings.weight")[0],
            "norm": tensor.norm("embeddings.LayerNorm"),
        }
        layers = range(spec.layer or config["num_hidden_layers"])
        self.layers = [tensor.layer(number) for number in layers]
        limit = files.settings("tokenizer_config.json").get("model_max_length") or np.inf
        limit = spec.length or own.get("max_seq_length") or limit
        width = files.settings("config_sentence_transformers.json").get("truncate_dim")
        self._width = width if spec.truncates else None
        self.units = len(self.inputs["type"])
        self._length = int(min(limit, len(self.inputs["positions"])))
        self._native = self._natively()

    def _natively(self) -> Callable[[list[int]], np.ndarray] | None:
        """The same encoder in the native kernels, if they can run it."""
        fits = self.units % (16 * self.heads) == 0 and self._inner_units % 16 == 0
        if not (fits and self._pooling == "mean" and kernels.available()):
            return None
        from saim2_jax.features.pretrained.kernels.bert import NativeBert  # Slow to import.

        return NativeBert(self.inputs, self.layers, self.heads, self.epsilon, rounds(self._spec))

    @functools.cached_property
    def in_jax(self) -> "BertInJax":
        """The same encoder on JAX's device, where its layers can be tuned too."""
        from saim2_jax.features.pretrained.bert_in_jax import BertInJax  # Slow to import.

        sizes = self.heads, self._inner_units, self.epsilon
        return BertInJax(self.inputs, self.layers, sizes, self._pooling)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """The pooled vectors `[texts, h]` of the `texts`, not yet at unit length."""
        if not len(texts):
            return np.zeros((0, self.units), np.float32)[:, : self._width]
        if not self._native:
            return self.in_jax.pooled(self.token_ids(texts))[:, : self._width]
        # One text at a time, or the tokenizer would take every core of the machine.
        native = self._native
        with concurrent.futures.ThreadPoolExecutor(usable_threads()) as threads:
            vectors = threads.map(lambda text: native(*self.token_ids([text])), texts)
            return np.array(list(vectors))[:, : self._width]

    def with_top(self, count: int, weights: np.ndarray) -> Self:
        """A copy whose last `count` layers have other `weights`, as for `layers_with_top`."""
        changed = copy.copy(self)
        changed.layers = changed.in_jax.layers_with_top(count, weights)
        del changed.in_jax
        changed._native = changed._natively()
        return changed

    def pieces(self, text: str) -> list[str]:
        """The parts of the `text` that are tokens."""
        spans = self._tokenizer.encode(text, add_special_tokens=False).offsets
        return [text[start:end] for start, end in dict.fromkeys(spans) if start < end]

    def token_ids(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each of the `texts`, shortened to the model's length."""
        most = _CHARACTERS_PER_TOKEN * self._length
        texts = [t if len(t) <= 2 * most else f"{t[:most]} {t[-most:]}" for t in texts]
        # The tokenizer refuses a lone surrogate, such as half an emoji.
        texts = [t.encode(errors="replace").decode() for t in texts]
        texts = [t.lower() for t in texts] if self._lower_case else texts
        encodings = self._tokenizer.encode_batch_fast(texts)
        return [shortened(e.ids, self._length, keep_end=bool(self._spec.length)) for e in encodings]


def _tokenizer(files: ModelFiles) -> Tokenizer:
    if files.has(TOKENIZER):
        return Tokenizer.from_file(str(files.folder / TOKENIZER))
    settings = files.settings("tokenizer_config.json")
    wordpiece = BertWordPieceTokenizer(
        str(files.folder / VOCABULARY),
        lowercase=settings.get("do_lower_case", True),
        strip_accents=settings.get("strip_accents"),
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
    )
    return Tokenizer.from_str(wordpiece.to_str())


class _Tensors:
    """The weights under Flax's names, whichever of the usual names the file gives them."""

    def __init__(self, files: ModelFiles) -> None:
        self._file: Any = safe_open(files.folder / WEIGHTS, "numpy")
        names = self._file.keys()
        if any(self._file.get_slice(name).get_dtype() == "BF16" for name in names):
            self._file = safe_open(files.folder / WEIGHTS, "flax")  # NumPy lacks that type.
        usual = (name.replace(".gamma", ".weight").replace(".beta", ".bias") for name in names)
        usual = (name.removeprefix("bert.").removeprefix("roberta.") for name in usual)
        self._names = dict(zip(usual, names, strict=True))

    def __call__(self, name: str) -> np.ndarray:
        return np.asarray(self._file.get_tensor(self._names[name]), np.float32)

    def norm(self, name: str) -> Params:
        return {"scale": self(f"{name}.weight"), "bias": self(f"{name}.bias")}

    def dense(self, *names: str) -> Params:
        kernel, bias = (
            np.concatenate([self(f"{n}.{part}") for n in names]) for part in ("weight", "bias")
        )
        return {"kernel": kernel.T, "bias": bias}

    def layer(self, number: int) -> Params:
        stem = f"encoder.layer.{number}"
        attention = (f"{stem}.attention.self.{part}" for part in ("query", "key", "value"))
        return {
            "query_key_value": self.dense(*attention),
            **{ours: self.dense(f"{stem}.{theirs}") for ours, theirs in _DENSE.items()},
            **{ours: self.norm(f"{stem}.{theirs}") for ours, theirs in _NORMS.items()},
        }


def signature(files: ModelFiles) -> str:
    """A digest that identifies the model in `files`, whatever its folder is called."""
    return hashlib.sha256(_Tensors(files)("embeddings.LayerNorm.bias").tobytes()).hexdigest()[:16]
