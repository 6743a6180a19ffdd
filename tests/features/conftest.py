"""For the tests of pretrained encoders."""

import pytest

from saim2_jax.features.pretrained import bert_encoder


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach a network, but for the probe."""
    seen, call = [], bert_encoder.BertEncoder.__call__

    def recorded(encoder, texts):
        seen.extend(text for text in texts if "2nd one" not in text)
        return call(encoder, texts)

    monkeypatch.setattr(bert_encoder.BertEncoder, "__call__", recorded)
    return seen
