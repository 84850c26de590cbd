"""Folders in the published layouts, holding the real classes at a tiny size with random weights."""

import json

import diffusers
import sentencepiece
import tokenizers
import torch
import transformers
from safetensors.torch import save_file

WIDTH = 16
_LATENT_BETAS = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
_ENCODER = {"hidden_size": WIDTH, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def _unet(folder, channels_in, channels_out):
    """Stable Diffusion's four blocks, in their proportions."""
    unet = diffusers.UNet2DConditionModel(
        8,
        channels_in,
        channels_out,
        block_out_channels=(8, 16, 32, 32),
        cross_attention_dim=WIDTH,
        attention_head_dim=2,
        norm_num_groups=4,
    )
    unet.save_pretrained(folder / "unet")


def _vae(folder):
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 2, "up_block_types": ["UpDecoderBlock2D"] * 2}
    diffusers.AutoencoderKL(block_out_channels=(8, 8), norm_num_groups=4, **blocks).save_pretrained(folder / "vae")
    diffusers.DDIMScheduler(steps_offset=1, clip_sample=False, set_alpha_to_one=False, **_LATENT_BETAS).save_pretrained(
        folder / "scheduler"
    )


def zero123(folder, projection="clip_camera_projection", layer="proj"):
    torch.manual_seed(0)
    _unet(folder, 8, 4)
    _vae(folder)
    config = transformers.CLIPVisionConfig(image_size=28, patch_size=14, projection_dim=WIDTH, **_ENCODER)
    transformers.CLIPVisionModelWithProjection(config).save_pretrained(folder / "image_encoder")
    (folder / projection).mkdir()
    (folder / projection / "config.json").write_text(json.dumps({}))
    weights = {f"{layer}.weight": torch.randn(WIDTH, WIDTH + 4), f"{layer}.bias": torch.randn(WIDTH)}
    if layer == "proj":
        save_file(weights, folder / projection / "diffusion_pytorch_model.safetensors")
    else:
        torch.save(weights, folder / projection / "diffusion_pytorch_model.bin")
    return folder


def _tokenizer(folder):
    words = ["<pad>", "</s>", "<unk>", "a", "duck", ",", "side", "front", "back", "overhead", "view"]
    model = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: index for index, word in enumerate(words)}, "<unk>")
    )
    model.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    model.post_processor = tokenizers.processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=model, pad_token="<pad>").save_pretrained(
        folder / "tokenizer"
    )


def stable_diffusion(folder):
    torch.manual_seed(0)
    _unet(folder, 4, 4)
    _vae(folder)
    _tokenizer(folder)
    config = transformers.CLIPTextConfig(vocab_size=16, bos_token_id=0, eos_token_id=1, **_ENCODER)
    transformers.CLIPTextModel(config).save_pretrained(folder / "text_encoder")
    return folder


def _spiece(folder):
    (folder := folder / "tokenizer").mkdir()
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2}
    with (folder / "spiece.model").open("wb") as file:
        texts = iter(["a duck side back view"] * 5)
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=texts, model_writer=file, vocab_size=16, hard_vocab_limit=False, **ids
        )
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "T5Tokenizer", "extra_ids": 0}))


def deep_floyd(folder, spiece=False):
    torch.manual_seed(0)
    _unet(folder, 3, 6)
    (_spiece if spiece else _tokenizer)(folder)
    diffusers.DDPMScheduler(beta_schedule="squaredcos_cap_v2", variance_type="learned_range").save_pretrained(
        folder / "scheduler"
    )
    config = transformers.T5Config(vocab_size=16, d_model=WIDTH, d_kv=8, d_ff=32, num_layers=1, num_heads=2)
    transformers.T5EncoderModel(config).half().save_pretrained(folder / "text_encoder", variant="fp16")
    return folder


def depth_anything(folder, kind="metric"):
    """Its last layer is set so that it sees everything 2 m away."""
    backbone = transformers.Dinov2Config(
        hidden_size=WIDTH,
        num_hidden_layers=4,
        num_attention_heads=2,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
        image_size=56,
    )
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=WIDTH,
        neck_hidden_sizes=[8] * 4,
        fusion_hidden_size=8,
        head_hidden_size=8,
        depth_estimation_type=kind,
        max_depth=4,
    )
    model = transformers.DepthAnythingForDepthEstimation(config)
    for parameter in model.head.conv3.parameters():
        parameter.data.zero_()
    model.save_pretrained(folder)
    settings = {
        "image_processor_type": "DPTImageProcessor",
        "size": {"height": 56, "width": 56},
        "keep_aspect_ratio": True,
        "ensure_multiple_of": 14,
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder
