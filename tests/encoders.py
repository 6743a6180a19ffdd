"""A tiny pretrained encoder of our own, and the way to a real one."""

import json

import numpy as np
import safetensors.numpy
import tokenizers
from sklearn.feature_extraction.text import HashingVectorizer

from saim2_jax.errors import InputError
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.pretrained import encoders, hub
from saim2_jax.features.registry import fit_features
from saim2_jax.features.topic_encoder import TopicEncoder
from tests.reviews import SOURCE, TARGET, skip_without_embeddings

WORDS = ["[UNK]", "[CLS]", "[SEP]", "query", *sorted({*" ".join(SOURCE + TARGET).split()})]


def write_bert(folder, seed=0, pooling="mean_tokens", units=32):
    """Two layers of random weights, in the files that sentence-transformers writes."""
    rng, layers = np.random.default_rng(seed), {}
    shapes = dict.fromkeys(
        (f"attention.self.{part}" for part in ("query", "key", "value")), (units, units)
    )
    shapes |= {
        "attention.output.dense": (units, units),
        "intermediate.dense": (8, units),
        "output.dense": (units, 8),
    }
    shapes |= {"attention.output.LayerNorm": (units,), "output.LayerNorm": (units,)}
    shapes = {f"encoder.layer.{n}.{name}": shape for n in (0, 1) for name, shape in shapes.items()}
    for name, shape in (shapes | {"embeddings.LayerNorm": (units,)}).items():
        layers[f"{name}.weight"] = rng.normal(len(shape) == 1, 0.1, shape)
        layers[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])
    for name, rows, spread in (
        ("word", len(WORDS), 1),
        ("position", 100, 0.1),
        ("token_type", 2, 0.1),
    ):
        layers[f"embeddings.{name}_embeddings.weight"] = rng.normal(0, spread, (rows, units))
    (folder / "1_Pooling").mkdir(parents=True, exist_ok=True)
    safetensors.numpy.save_file(
        {k: np.float32(v) for k, v in layers.items()}, folder / hub.WEIGHTS, {"format": "pt"}
    )
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.WordLevel(dict(zip(WORDS, range(999), strict=False)), "[UNK]")
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.save(str(folder / hub.TOKENIZER))
    config = {
        "model_type": "bert",
        "hidden_act": "gelu",
        "hidden_size": units,
        "intermediate_size": 8,
    }
    config |= {"num_hidden_layers": 2, "num_attention_heads": 4, "layer_norm_eps": 1e-12}
    modules = {"": "Transformer", "1_Pooling": "Pooling"}
    files = {
        "config.json": config | {"vocab_size": len(WORDS), "max_position_embeddings": 100},
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "pad_token": "[UNK]",
        },
        "modules.json": [
            {"name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for n, (path, kind) in enumerate(modules.items())
        ],
        "1_Pooling/config.json": {
            "word_embedding_dimension": units,
            "pooling_mode_mean_tokens": False,
            f"pooling_mode_{pooling}": True,
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return str(folder)


def fitted(name, **options):
    return fit_features(FeatureRequest(name, **options), ["good", "bad plot"], ["good"])[0]


def located(name):
    try:
        return encoders.load(encoders.spec_of(name, ""))[1]
    except InputError as error:
        skip_without_embeddings(str(error))
        raise


_HASHED = HashingVectorizer(n_features=2048, token_pattern="[a-z]{4,}", alternate_sign=False)
# A topic encoder that needs no download, and knows no meaning.
BY_WORDS = TopicEncoder(lambda texts: _HASHED.transform([*texts, ""]).toarray()[:-1])
