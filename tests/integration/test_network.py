"""The equations against NumPy written straight from the paper, and against figures worked by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from postmood.core.checkpoint import HEADS, EncoderSource, Manifest
from postmood.core.stages import TEXT_ENCODER, padded
from postmood.network.encoders import ImageEncoder, TextEncoder
from postmood.network.losses import (
    data_contrastive_loss,
    exclusive_loss,
    label_contrastive_loss,
    pair_weights,
    soft_contrastive_loss,
)
from postmood.network.model import new_head
from postmood.network.sources import describe_encoder, encoder_folder

WIDTH, PATCHES, LENGTH = 4, 3, 6


def random_head(kind):
    torch.manual_seed(0)
    encoder = EncoderSource("", "")
    manifest = Manifest("test", list("abc"), encoder, encoder, 1, PATCHES, LENGTH, WIDTH, kind)
    head = new_head(manifest).double().eval().requires_grad_(False)
    for weight in head.parameters():
        weight.normal_(0, 0.7)
    return head


def by_the_paper(head, image, text, ocr):
    def attention(layer, q, k):
        q, k, v = (x @ p.weight.numpy().T for x, p in ((q, layer.query), (k, layer.key), (k, layer.value)))
        scores = np.exp(q @ k.T / math.sqrt(WIDTH))
        return scores / scores.sum(1, keepdims=True) @ v

    def project(z, projector):
        rows = projector.numpy()
        return (z @ (rows / np.linalg.norm(rows, axis=1, keepdims=True))).mean(0)

    p_ca = np.hstack([head.ocr_mixing, head.patch_mixing])
    assert p_ca.shape == (PATCHES, PATCHES + LENGTH)
    guided = attention(head.ocr_to_image, ocr, image) + ocr
    padding = np.zeros((LENGTH - len(ocr), WIDTH))
    z_v = p_ca @ np.vstack([guided, padding, attention(head.image_to_ocr, image, ocr) + image])
    joined = np.vstack([text, ocr])
    z_t = attention(head.text_with_ocr, joined, joined) + joined
    d = project(z_t, head.text_projection.private) - project(z_v, head.image_projection.private)
    c = np.vstack([attention(head.image_to_text, z_v, z_t) + z_v, attention(head.text_to_image, z_t, z_v) + z_t])
    logits = head.classifier.weight.numpy() @ np.hstack([c.mean(0), d]) + head.classifier.bias.numpy()
    return logits, project(z_v, head.image_projection.shared), project(z_t, head.text_projection.shared)


@pytest.mark.parametrize("tokens", [4, LENGTH])
def test_the_head_follows_the_paper_whatever_its_padding_and_neighbours(tokens):
    head = random_head("code")
    random = np.random.default_rng(tokens)
    image, text, ocr = (random.normal(size=(3, rows, WIDTH)) for rows in (PATCHES, tokens, tokens))
    text_lengths, ocr_lengths, has_image = [2, 4, 3], [4, 1, 2], [1, 1, 0]
    columns = [torch.tensor(values).unsqueeze(1) for values in (has_image, text_lengths, ocr_lengths)]
    logits, fused = head(
        *(item for pair in zip(map(torch.tensor, (image, text, ocr)), columns, strict=True) for item in pair)
    )
    for row in range(3):
        seen = image[row] if has_image[row] else np.tile(head.absent_image, (PATCHES, 1))
        expected = by_the_paper(head, seen, text[row, : text_lengths[row]], ocr[row, : ocr_lengths[row]])
        for ours, theirs in zip((logits, *fused.shared), expected, strict=True):
            np.testing.assert_allclose(ours[row], theirs, rtol=1e-9)


@pytest.mark.parametrize("kind", HEADS)
def test_no_head_sees_its_padding(kind):
    head = random_head(kind)
    image, text, ocr = (torch.randn(1, rows, WIDTH).double() for rows in (PATCHES, LENGTH, LENGTH))
    has_image, text_length, ocr_length = (torch.tensor([[value]]) for value in (1, 2, 3))
    exact, _ = head(image, has_image, text[:, :2], text_length, ocr[:, :3], ocr_length)
    with_junk, _ = head(image, has_image, text, text_length, ocr, ocr_length)
    torch.testing.assert_close(with_junk, exact)
    assert not torch.allclose(head(image, has_image, text, text_length, ocr, ocr_length + 1)[0], exact)


def test_judges_answer_alone_and_read_words_alike_in_either_slot():
    head = random_head("judged")
    head.temperature.fill_(2)
    image, words = (torch.randn(1, rows, WIDTH).double() for rows in (PATCHES, LENGTH))
    no, yes, empty, full = (torch.tensor([[value]]) for value in (0, 1, 2, LENGTH))
    as_text, _ = head(image, no, words, full, words, empty)
    torch.testing.assert_close(as_text, head.text_judge(words.mean(1)) / 2)
    torch.testing.assert_close(head(image, no, words, empty, words, full)[0], as_text)
    as_picture, _ = head(image, yes, words, empty, words, empty)
    torch.testing.assert_close(as_picture, head.picture_judge(image.mean(1)) / 2)
    both, fused = head(image, yes, words, full, words, empty)
    torch.testing.assert_close((fused.opinions.text, fused.opinions.image), (as_text, as_picture))
    torch.testing.assert_close(both, 0.75 * fused.opinions.judges + 0.25 * fused.opinions.code)


def test_clmlfs_contrastive_losses():
    # Posts 0 and 1 are alike, and post 2 is at right angles to both.
    posts = torch.tensor([[1.0, 0], [2.0, 0], [0, 3.0]])
    assert label_contrastive_loss(posts, torch.tensor([0, 0, 1])) == pytest.approx(0, abs=1e-5)
    assert label_contrastive_loss(posts, torch.tensor([0, 1, 0])) == pytest.approx((1 / 0.07 + math.log(2)) / 2)
    assert label_contrastive_loss(posts, torch.tensor([0, 1, 2])) == 0
    assert data_contrastive_loss(posts, posts) == pytest.approx(2 * math.log(2) / 3, abs=1e-5)


def test_exclusive_loss():
    shared = torch.eye(2)
    assert exclusive_loss(shared, shared + torch.tensor([[0.03, 0], [0, 0.04]])) == pytest.approx(0.05, abs=1e-6)
    assert exclusive_loss(shared, -shared) == 0


def test_pair_weights_are_those_of_figure_3():
    assert pair_weights(3, ordered=True).tolist() == [[1, 0.5, 0], [0.5, 1, 0.5], [0, 0.5, 1]]
    assert pair_weights(2, ordered=False).tolist() == [[1, 0], [0, 1]]


def test_soft_contrastive_loss():
    # The cosines are [[0.6, 0.8], [0.8, 0.6]], so each post's own pair has e^(-0.2 / 0.07) of the other's weight.
    images, texts = torch.tensor([[2.0, 0], [0, 5.0]]), torch.tensor([[3.0, 4.0], [4.0, 3.0]])
    own = math.exp(-0.2 / 0.07)
    for labels, weight in (([0, 0], 1), ([0, 1], 0.5), ([0, 2], 0)):
        loss = soft_contrastive_loss(images, texts, torch.tensor(labels), pair_weights(3, ordered=True))
        assert loss == pytest.approx(-math.log((own + weight) / (own + 1)), abs=1e-5)


def test_padding_and_neighbours_do_not_change_text_features(network, base_tokenizer):
    short, long = base_tokenizer("what a day", is_ocr=True).ids, base_tokenizer("a much longer neighbour " * 6).ids
    alone = network.text_encoder(torch.tensor(short[None]), torch.tensor([[len(short)]]))
    batch = torch.tensor(np.stack([padded(ids, (40,), fill=7) for ids in (long, short)]))
    together = network.text_encoder(batch, torch.tensor([[len(long)], [len(short)]]))
    torch.testing.assert_close(together[1, : len(short)], alone[0], atol=1e-4, rtol=0)


def test_text_features_are_those_of_transformers_own_inputs(network):
    ids = torch.tensor([[101, 2204, 2851, 102, 0, 0]])
    expected = network.text_encoder.backbone(input_ids=ids, attention_mask=ids > 0).last_hidden_state
    ours = network.text_encoder.backbone_features(ids, torch.tensor([[4]]))
    torch.testing.assert_close(ours[:, :4], expected[:, :4], atol=1e-4, rtol=0)


def test_the_stored_ocr_embedding_is_the_one_that_any_machine_initialises(network):
    fresh = TextEncoder(network.folders[TEXT_ENCODER], network.manifest.text_encoder, 8)
    assert torch.equal(fresh.ocr_embedding, network.text_encoder.ocr_embedding)


@pytest.mark.parametrize(("pooled", "patches"), [(False, 257), (True, 1)])
def test_an_image_encoder_from_transformers(pooled, patches):
    source = replace(describe_encoder("facebook/dinov2-small"), pooled=pooled)
    encoder = ImageEncoder(encoder_folder(source.name), source, width=8)
    assert encoder(torch.zeros(2, 224, 224, 3, dtype=torch.uint8)).shape == (2, patches, 8)
    assert (encoder.side, encoder.patches) == (224, patches)
