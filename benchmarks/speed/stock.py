"""The model card's recipe, with none of our code: float32, the processor, then `generate`."""

from typing import Any

from timing import VISION_MODEL
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.utils import logging

from holdgaze.core.pictures import Picture
from holdgaze.models.hardware import device
from holdgaze.models.hub import fetch


class Stock:
    def __init__(self) -> None:
        logging.disable_progress_bar()
        folder = fetch(VISION_MODEL)
        self.processor = AutoProcessor.from_pretrained(folder)
        self.model = AutoModelForImageTextToText.from_pretrained(folder, dtype="float32")
        self.model.to(device())

    def inputs(self, text: str, *pictures: Picture, **options: Any) -> Any:
        content = [{"type": "image", "image": each} for each in pictures]
        return self.processor.apply_chat_template(
            [{"role": "user", "content": [*content, {"type": "text", "text": text}]}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=options,
        ).to(self.model.device)

    def reply(self, inputs: Any, most: int, least: int = 0) -> str:
        tokens = self.model.generate(
            **inputs, max_new_tokens=most, min_new_tokens=least, do_sample=False
        )
        return self.processor.decode(
            tokens[0, inputs.input_ids.shape[1] :], skip_special_tokens=True
        )
