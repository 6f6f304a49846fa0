"""The converted models."""

import pytest

from earmark.learning.local.classifier.transformers import ENCODER, Transformer
from local_model import REAL_CACHE


def test_the_converted_models_agree_with_the_published_ones(reader):
    """The expected values come from Transformers and PyTorch, at full precision."""
    encoded = Transformer(ENCODER, REAL_CACHE).run("我不吃辣")
    assert encoded[-1, :4] == pytest.approx([0.074, 0.15, 0.409, -0.131], abs=0.03)
    assert reader.infer("I met a vegan", "I am vegan.") == pytest.approx((0.502, 0.034), abs=0.06)
    assert reader.infer("gave up coffee", "I love coffee.") == pytest.approx((0.993, 0), abs=0.01)


def test_a_text_longer_than_the_models_read_is_cut(reader):
    assert reader.infer("I have a dog. " * 200, "I have a dog. " * 200).follows > 0.5
    assert reader.read("I am allergic to nuts, " * 200).subject == "health"
