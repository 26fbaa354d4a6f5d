"""From a folder to a generator on transformers."""

from pathlib import Path
from typing import Any

import torch
import transformers as hf
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutputWithPooling

from holdgaze.models import hardware, precision
from holdgaze.models.decoder import Decoder
from holdgaze.models.defaults import PICTURE_GENERATOR
from holdgaze.models.encoder_decoder import EncoderDecoder
from holdgaze.models.features import remember_pictures
from holdgaze.models.generator import Generator
from holdgaze.models.onnx.checkpoint import Checkpoint
from holdgaze.models.onnx.siglip import vision_layers


def load_generator(name: str, folder: str, adapter: Path | None) -> Generator:
    def weights(auto_class: Any) -> Any:
        keeps_half = not adapter and precision.can_keep_half(config, folder)
        dtype = "auto" if keeps_half else precision.dtype_for(folder)
        model = auto_class.from_pretrained(folder, dtype=dtype)
        if adapter:
            from peft import PeftModel

            # Added into the weights, so that every method runs as on any model.
            model = PeftModel.from_pretrained(model, adapter).merge_and_unload()
        remember_pictures(model, name)
        if keeps_half:
            precision.compute_in_float32(model)
        precision.decode_in_8_bits(model, folder)
        if name == PICTURE_GENERATOR and hardware.device() == "cpu" and precision.may_round():
            _quantise_vision_encoder(model.model.vision_model, folder)
        return model.to(hardware.device())

    config = hf.AutoConfig.from_pretrained(folder)
    if hasattr(config, "vision_config"):
        processor = hf.AutoProcessor.from_pretrained(folder)
        return Decoder(name, weights(hf.AutoModelForImageTextToText), processor)
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    if config.is_encoder_decoder:
        return EncoderDecoder(name, weights(hf.AutoModelForSeq2SeqLM), tokenizer)
    if not any(kind.endswith(("CausalLM", "LMHeadModel")) for kind in config.architectures):
        raise ValueError(f"a {config.architectures[0]} does not write text")
    return Decoder(name, weights(hf.AutoModelForCausalLM), tokenizer)


def _quantise_vision_encoder(tower: Any, folder: str) -> None:
    """SmolVLM's vision encoder is half of a short answer's time, and ONNX Runtime halves that."""
    layers, exact = vision_layers(Checkpoint(folder), "model.vision_model"), tower.forward

    def forward(pixel_values: Tensor, patch_attention_mask: Tensor, **options: Any) -> Any:
        if not patch_attention_mask.all():  # the graph takes no padding
            return exact(pixel_values, patch_attention_mask, **options)
        tiles = tower.embeddings(pixel_values, patch_attention_mask).detach().float().split(1)
        features = torch.stack([torch.from_numpy(layers(patches=each.numpy())) for each in tiles])
        return BaseModelOutputWithPooling(features.to(pixel_values.dtype))

    tower.forward = forward
