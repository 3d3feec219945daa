"""Small models with random weights, of the kinds that people run."""

import torch
import transformers as hf
from torch import nn

WORDS = 61
TEXT = {
    "vocab_size": WORDS,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
}
TOKENS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = TEXT | TOKENS | {"num_key_value_heads": 2, "initializer_range": 0.3}
VISION = {key: value for key, value in TEXT.items() if key != "vocab_size"}
SEQ2SEQ = {
    "d_model": 16,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 24,
    "decoder_ffn_dim": 24,
}


def ids():
    return torch.randint(3, WORDS, (2, 7))


def text(**more):
    mask = torch.tensor([[0, 0, 1, 1, 1, 1, 1], [1] * 7])
    return {"input_ids": ids(), "attention_mask": mask, "labels": ids()} | more


def classes():
    return torch.tensor([1, 0])


def images(size=32):
    return {"pixel_values": torch.randn(2, 3, size, size), "labels": classes()}


def of_config(kind, **settings):
    return kind(kind.config_class(**settings))


def gpt2(**more):
    sizes = {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 32}
    settings = sizes | TOKENS | {"vocab_size": WORDS, "initializer_range": 0.3}
    return of_config(hf.GPT2LMHeadModel, **settings | more), text()


def decoder(kind, **more):
    return lambda: (of_config(getattr(hf, kind), **DECODER | more), text())


def encoder(kind, **more):
    def make():
        model = of_config(getattr(hf, kind), **TEXT | more)
        return model, text(labels=classes())

    return make


def classifier(kind, **settings):
    return lambda: (of_config(getattr(hf, kind), **settings), images())


def whisper():
    audio = {"num_mel_bins": 8, "max_source_positions": 10, "max_target_positions": 32}
    start = {"decoder_start_token_id": 1, "begin_suppress_tokens": [5], "init_std": 1.0}
    settings = SEQ2SEQ | TOKENS | audio | start | {"vocab_size": WORDS}
    model = of_config(hf.WhisperForConditionalGeneration, **settings)
    return model, {"input_features": torch.randn(2, 8, 20), "labels": ids()}


def t5():
    sizes = {"d_model": 16, "d_ff": 24, "d_kv": 4, "num_layers": 1, "num_heads": 2}
    settings = sizes | {"vocab_size": WORDS, "decoder_start_token_id": 0}
    return of_config(hf.T5ForConditionalGeneration, **settings), text()


def bart():
    return of_config(
        hf.BartForConditionalGeneration, **SEQ2SEQ, vocab_size=WORDS
    ), text()


RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}


def detr():
    backbone = hf.ResNetConfig(**RESNET, out_features=["stage2"])
    settings = SEQ2SEQ | {"backbone_config": backbone, "num_queries": 5}
    model = of_config(hf.DetrForObjectDetection, **settings)
    return model, {"pixel_values": torch.randn(2, 3, 32, 40)}


def wav2vec2():
    convolutions = {"conv_dim": [8, 8], "conv_stride": [4, 2], "conv_kernel": [8, 3]}
    positions = {"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
    model = of_config(hf.Wav2Vec2ForCTC, **TEXT, **convolutions, **positions)
    mask = (torch.arange(160) < torch.tensor([[160], [120]])).long()
    return model, {"input_values": torch.randn(2, 160), "attention_mask": mask}


def clip():
    vision = VISION | {"image_size": 32, "patch_size": 8}
    model = of_config(hf.CLIPModel, text_config=TEXT | TOKENS, vision_config=vision)
    inputs = {"input_ids": ids(), "pixel_values": images()["pixel_values"]}
    return model, inputs | {"return_loss": True}


def segformer():
    lists = {"depths": [1, 1], "hidden_sizes": [8, 16], "num_attention_heads": [1, 2]}
    blocks = {"num_encoder_blocks": 2, "decoder_hidden_size": 8, "num_labels": 3}
    model = of_config(hf.SegformerForSemanticSegmentation, **lists, **blocks)
    return model, images() | {"labels": torch.randint(3, (2, 32, 32))}


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.enter = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"),
            nn.GroupNorm(2, 8),
            nn.SiLU(),
        )
        self.inner = nn.Sequential(
            nn.MaxPool2d(2),
            nn.Conv2d(8, 16, 3, padding=2, dilation=2),
            nn.InstanceNorm2d(16, affine=True),
            nn.LeakyReLU(0.2),
            nn.AvgPool2d(3, 2, 1),
            nn.Upsample(scale_factor=2),
            nn.PReLU(16),
            nn.ConvTranspose2d(16, 8, 3, 2, 1, 1),
        )
        self.leave = nn.Sequential(
            nn.Conv2d(16, 4, 1), nn.PixelShuffle(2), nn.Hardswish()
        )

    def forward(self, x):
        skip = self.enter(x)
        y = self.leave(torch.cat([skip, self.inner(skip)], 1))
        y = nn.functional.interpolate(y, size=x.shape[2:], mode="bilinear")
        target = (x[:, :1] > 0).float()
        return {
            "loss": nn.functional.binary_cross_entropy_with_logits(y, target),
            "y": y,
        }


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(WORDS, 8, padding_idx=0)
        self.lstm = nn.LSTM(8, 6, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(12, 5, batch_first=True)

    def forward(self, x):
        y = self.gru(self.lstm(self.embed(x))[0])[0]
        return {"loss": nn.functional.smooth_l1_loss(y, y.detach().flip(0)), "y": y}


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.transformer = nn.Transformer(16, 2, 1, 1, 24, batch_first=True)
        self.norm = nn.RMSNorm(16)

    def forward(self, source, target, padding):
        future = nn.Transformer.generate_square_subsequent_mask(4, device=target.device)
        masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
        y = self.norm(self.transformer(source, target, tgt_mask=future, **masks))
        return {"loss": nn.functional.mse_loss(y, target), "y": y}


def translator():
    padding = torch.arange(5) >= torch.tensor([[5], [3]])
    inputs = {"source": torch.randn(2, 5, 16), "target": torch.randn(2, 4, 16)}
    return Translator(), inputs | {"padding": padding}


PATCHES = VISION | {"image_size": 32, "patch_size": 8}

# Small forms of the models that test_pretrained.py loads, and a Llama.
JUDGES = {
    "gpt2": gpt2,
    "llama": decoder("LlamaForCausalLM"),
    "vit": classifier("ViTForImageClassification", **PATCHES),
    "resnet": classifier("ResNetForImageClassification", **RESNET),
    "bert": encoder("BertForSequenceClassification"),
    "whisper": whisper,
}
OTHERS = {
    "roberta": encoder("RobertaForSequenceClassification"),
    "distilbert": encoder("DistilBertForSequenceClassification", hidden_dim=24),
    "mpnet": encoder("MPNetForSequenceClassification"),
    "deberta": encoder(
        "DebertaV2ForSequenceClassification",
        pooler_hidden_size=16,
        relative_attention=True,
        position_buckets=8,
        pos_att_type=["p2c", "c2p"],
    ),
    "modernbert": encoder(
        "ModernBertForSequenceClassification", **TOKENS, cls_token_id=1, sep_token_id=2
    ),
    "t5": t5,
    "bart": bart,
    "mistral": decoder("MistralForCausalLM", sliding_window=4),
    "mixtral": decoder("MixtralForCausalLM", num_local_experts=4),
    "qwen3": decoder("Qwen3ForCausalLM", head_dim=4),
    "gemma2": decoder("Gemma2ForCausalLM", head_dim=4, sliding_window=4),
    "phi": decoder("PhiForCausalLM"),
    "opt": decoder("OPTForCausalLM", ffn_dim=24, word_embed_proj_dim=16),
    "bloom": decoder("BloomForCausalLM"),
    "mamba": decoder("MambaForCausalLM", state_size=4),
    "dinov2": classifier(
        "Dinov2ForImageClassification", **PATCHES | {"image_size": 48}
    ),
    "mobilenet": classifier("MobileNetV2ForImageClassification", depth_multiplier=0.1),
    "convnext": classifier(
        "ConvNextForImageClassification",
        num_stages=2,
        hidden_sizes=[8, 16],
        depths=[1, 1],
    ),
    "swin": classifier(
        "SwinForImageClassification",
        image_size=32,
        embed_dim=8,
        depths=[2, 1],
        num_heads=[1, 2],
        window_size=4,
    ),
    "detr": detr,
    "wav2vec2": wav2vec2,
    "clip": clip,
    "segformer": segformer,
    "unet": lambda: (UNet(), {"x": torch.randn(2, 3, 16, 16)}),
    "lstm": lambda: (Recurrent(), {"x": ids()}),
    "transformer": translator,
}


def build(name):
    """A model in evaluation mode, and inputs for it."""
    torch.manual_seed(0)
    model, inputs = (JUDGES | OTHERS)[name]()
    return model.eval(), inputs
