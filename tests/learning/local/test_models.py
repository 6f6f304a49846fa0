"""The converted encoder."""

import pytest


def test_it_agrees_with_the_published_one(classifier):
    """The expected values come from Transformers and PyTorch, at full precision."""
    assert classifier.encoder.run("我不吃辣")[-1, :4] == pytest.approx([0.074, 0.15, 0.409, -0.131], abs=0.03)


def test_a_text_longer_than_it_reads_is_cut(classifier):
    assert classifier.classify("I am allergic to nuts, " * 200)[1] == "health"
