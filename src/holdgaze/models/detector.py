"""An object detector, such as DETR."""

import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from holdgaze.core.pictures import Picture
from holdgaze.core.tracks import Detection
from holdgaze.models.hardware import device

# DETR was trained on 480 to 800 px. The least takes a third of the time, and misses small things.
_SHORT_SIDE_ON_CPU, _SHORT_SIDE = 480, 800
_DOUBTFUL = 0.5  # below this, a detection can't even keep a track alive
# A model that scores each class on its own is as sure at 0.5 as DETR is at 0.9.
_MODESTY = 2.2


class Detector:
    def __init__(self, folder: str) -> None:
        self._model = AutoModelForObjectDetection.from_pretrained(folder).to(device())
        self._processor = AutoImageProcessor.from_pretrained(folder)
        if self._processor.size.shortest_edge:  # other models take one size only
            is_on_cpu = self._model.device.type == "cpu"
            self._processor.size.shortest_edge = _SHORT_SIDE_ON_CPU if is_on_cpu else _SHORT_SIDE
        self._labels = {at: label.lower() for at, label in self._model.config.id2label.items()}
        self.labels = sorted(set(self._labels.values()) - {"n/a"})

    @torch.no_grad()
    def detect(self, frame: Picture) -> list[Detection]:
        """A score says that something is there. One frame often gets its class wrong."""
        inputs = self._processor(images=frame, return_tensors="pt")
        output = self._model(**inputs.to(self._model.device))
        logits = output.logits[0]  # (queries, classes), and DETR has one more for "nothing"
        has_nothing = logits.shape[-1] > len(self._labels)
        scores = (logits.amax(-1) + _MODESTY).sigmoid()
        if has_nothing:
            scores = 1 - logits.softmax(-1)[:, -1]
        labels = logits[:, : len(self._labels)].argmax(-1)
        centres, sizes = output.pred_boxes[0].split(2, dim=-1)
        boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], -1).clamp(0, 1).tolist()
        return [
            Detection(self._labels[int(label)], float(score), tuple(box))
            for label, score, box in zip(labels, scores, boxes, strict=True)
            if score >= _DOUBTFUL
        ]
