"""Pretrained models from Hugging Face, beside PyTorch's CPU. `-rP` shows errors."""

import pytest
import torch
import transformers as hf
from comparing import check_fine_tuning, check_generation, errors_of

pytestmark = pytest.mark.long

GPT2 = "distilbert/distilgpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
WHISPER = "openai/whisper-tiny"
SENTENCES = [
    "A mortise is a hole that is cut to take a tenon, and the two make a joint.",
    "The joiner marks both pieces with one gauge, so that they fit without glue.",
    "Old barns still stand because their frames were pegged and never nailed.",
    "A sharp chisel pares the walls square, and a mallet drives the tenon home.",
]
FORMS = ["eager", "compiled"]


def tokens(name, count=2):
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    side = "left" if name == GPT2 else "right"
    batch = tokenizer(
        SENTENCES[:count], padding=True, padding_side=side, return_tensors="pt"
    )
    return dict(batch)


def picture():
    waves = torch.arange(224.0) / 9
    rings = (waves[:, None] * waves / 7).sin()
    return {"pixel_values": torch.stack([rings, rings.flip(0), rings.square()])[None]}


def sound():
    time = torch.arange(48_000) / 16_000
    chirp = (2000 * time * (1 + time)).sin() * (9 * time).sin() / 3
    extractor = hf.AutoFeatureExtractor.from_pretrained(WHISPER)
    return dict(extractor(chirp.numpy(), sampling_rate=16_000, return_tensors="pt"))


def llama():
    torch.manual_seed(0)
    sizes = {"hidden_size": 256, "intermediate_size": 688, "num_hidden_layers": 4}
    heads = {"num_attention_heads": 8, "num_key_value_heads": 2}
    config = hf.LlamaConfig(**sizes, **heads, vocab_size=50_257, initializer_range=0.08)
    return hf.LlamaForCausalLM(config).eval()


def load(name):
    """The model, and inputs for it."""
    if name == "llama":
        return llama(), tokens(GPT2)
    kind, inputs = {
        GPT2: (hf.AutoModelForCausalLM, lambda: tokens(GPT2)),
        MINILM: (hf.AutoModel, lambda: tokens(MINILM)),
        WHISPER: (hf.AutoModelForSpeechSeq2Seq, sound),
    }.get(name, (hf.AutoModelForImageClassification, picture))
    return kind.from_pretrained(name), inputs()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "name",
    [
        GPT2,
        "google/vit-base-patch16-224",
        "microsoft/resnet-50",
        MINILM,
        WHISPER,
        "llama",
    ],
)
def test_a_model_and_its_gradients_match(name, form):
    model, inputs = load(name)
    if name == WHISPER:
        inputs["decoder_input_ids"] = torch.tensor([[50258, 50259, 50359, 50363, 440]])
    errors = errors_of(model, inputs, form)
    print(name, form, errors)
    assert errors.pop("gradients") < 2e-3
    assert max(errors.values()) < 2e-4


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", [GPT2, WHISPER, "llama"])
def test_greedy_generation_gives_the_same_tokens(name, form):
    settings = {"min_new_tokens": 20, "max_new_tokens": 20, "no_repeat_ngram_size": 2}
    check_generation(
        *load(name), form, **settings if name == WHISPER else {"max_new_tokens": 20}
    )


@pytest.mark.parametrize("form", FORMS)
def test_gpt2_fine_tunes_with_the_same_losses(form):
    model, _ = load(GPT2)
    batches = list(tokens(GPT2, 4)["input_ids"][:, -14:].chunk(2)) * 10
    print(form, check_fine_tuning(model, batches, form, rate=5e-5))
