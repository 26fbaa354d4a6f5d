"""From a folder to a generator on transformers."""

from pathlib import Path
from typing import Any

import transformers as hf

from holdgaze.models import hardware, precision
from holdgaze.models.decoder import Decoder
from holdgaze.models.encoder_decoder import EncoderDecoder
from holdgaze.models.features import remember_pictures
from holdgaze.models.generator import Generator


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
