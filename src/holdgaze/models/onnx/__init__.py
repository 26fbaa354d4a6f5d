"""The encoders on ONNX Runtime, which starts in a tenth of torch's time and multiplies in 8 bits.

Graphs are built from a model's safetensors, so no export is needed, and no torch.
"""
