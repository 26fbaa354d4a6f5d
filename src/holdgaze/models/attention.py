"""Reading and mixing self-attention outputs, for MAD-RAG (Zhao et al., "When RAG Hurts", 2026).

The output projection is linear, so mixing after it equals mixing before it. A hook on the module
is therefore enough, and fused attention kernels stay on.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeAlias

from torch import Tensor, nn

from holdgaze.core.errors import InputError
from holdgaze.core.settings import DEFAULT_ALPHA

Span: TypeAlias = tuple[int, int]
# (layer, outputs of shape (batch, tokens, hidden)) -> the outputs to go on with
Edit: TypeAlias = Callable[[int, Tensor], Tensor]


def attention_layers(model: Any) -> dict[int, nn.Module]:
    """The language model's self-attention modules, by layer. Linear-attention layers have none."""
    if model.config.is_encoder_decoder:
        return {}
    layers = getattr(model.get_decoder(), "layers", [])
    return {
        at: layer.self_attn for at, layer in enumerate(layers) if getattr(layer, "self_attn", None)
    }


@contextmanager
def edit_attention(layers: Mapping[int, nn.Module], edit: Edit) -> Iterator[None]:
    def hook(layer: int, _module: nn.Module, _inputs: Any, output: Any) -> Any:
        return edit(layer, output[0]), *output[1:]

    with ExitStack() as hooks:
        for layer, module in layers.items():
            hooks.enter_context(module.register_forward_hook(partial(hook, layer)))
        yield


def mix(outputs: Tensor, first: Tensor, second: Span, alpha: float) -> Tensor:
    """O(Q₂) ← α·O(Q₁) + (1 − α)·O(Q₂), token by token. `first` is (batch, question, hidden)."""
    mixed = outputs.clone()
    mixed[:, slice(*second)] = outputs[:, slice(*second)].lerp(first, alpha)
    return mixed


def _as_pair(span: Span | range | slice) -> Span:
    return (span.start, span.stop) if isinstance(span, range | slice) else span


@contextmanager
def mix_attention(
    model: Any,
    first: Span | range | slice,
    second: Span | range | slice,
    alpha: float = DEFAULT_ALPHA,
    *,
    layers: Sequence[int] | None = None,
) -> Iterator[int]:
    """Apply MAD-RAG to a `transformers` decoder while the block runs.

    Args:
        model: A language or vision-language model.
        first: The `(start, end)` token positions of the question before the context, end excluded.
        second: Those of its repeat after the context. Both hold for every row of a batch.
        alpha: The first question's share of the mix. 0 changes nothing.
        layers: The layers to mix, counted from 0. The default is all that have self-attention.

    Yields:
        The number of layers that are mixed.
    """
    first, second = _as_pair(first), _as_pair(second)
    if not 0 <= first[0] < first[1] <= second[0] or first[1] - first[0] != second[1] - second[0]:
        raise InputError(
            f"The spans {first} and {second} don't pair up. "
            "Give two of the same length, the first before the second."
        )
    if not 0 <= alpha <= 1:
        raise InputError(f"alpha is {alpha}. Give a value from 0 to 1.")
    modules = attention_layers(model)
    if not modules:
        raise InputError(
            f"{type(model).__name__} has no `layers[i].self_attn` to mix. "
            "Use a decoder-only model in the Llama layout."
        )
    if layers is not None:
        if missing := set(layers) - set(modules):
            raise InputError(f"No self-attention in layers {missing}. Choose from {list(modules)}.")
        modules = {layer: modules[layer] for layer in layers}

    cached = 0

    def note_cached(_module: nn.Module, _args: Any, kwargs: dict[str, Any]) -> None:
        nonlocal cached
        cache = kwargs.get("cache", kwargs.get("past_key_values"))
        cached = 0 if cache is None else int(cache.get_seq_length())

    def edit(_layer: int, outputs: Tensor) -> Tensor:
        if cached >= second[1]:
            return outputs  # generated tokens are not mixed
        if cached > first[0] or cached + outputs.shape[1] < second[1]:
            raise InputError(
                f"This pass reads tokens {cached} to {cached + outputs.shape[1]}, which don't hold "
                f"both {first} and {second}. Check the spans, and read the prompt in one pass."
            )
        question = outputs[:, first[0] - cached : first[1] - cached]
        return mix(outputs, question, (second[0] - cached, second[1] - cached), alpha)

    with (
        model.get_decoder().register_forward_pre_hook(note_cached, with_kwargs=True),
        edit_attention(modules, edit),
    ):
        yield len(modules)
