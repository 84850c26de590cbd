"""Stable Diffusion's UNet in two halves, so that the first can be reused.

Its encoder has 12 layers, each of which leaves a skip connection: the first convolution, then for each block its
residual layers and its downsampler.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from torch import Tensor

REUSED_LAYERS = 6


def _encoder(unet: Any, time: Tensor, context: Tensor) -> Iterator[Callable[[Tensor], Tensor]]:
    def residual(block: Any, index: int, x: Tensor) -> Tensor:
        x = block.resnets[index](x, time)
        return block.attentions[index](x, encoder_hidden_states=context).sample if hasattr(block, "attentions") else x

    yield unet.conv_in
    for block in unet.down_blocks:
        yield from (partial(residual, block, index) for index in range(len(block.resnets)))
        yield from block.downsamplers or ()


def _time(unet: Any, t: Tensor) -> Tensor:
    return unet.time_embedding(unet.time_proj(t).to(unet.dtype))


def first_layers(unet: Any, x: Tensor, t: Tensor, context: Tensor) -> list[Tensor]:
    """Their outputs."""
    return [x := layer(x) for layer in list(_encoder(unet, _time(unet, t), context))[:REUSED_LAYERS]]


def last_layers(unet: Any, first: list[Tensor], t: Tensor, context: Tensor) -> Tensor:
    time = _time(unet, t)
    skips = list(first)
    for layer in list(_encoder(unet, time, context))[len(first) :]:
        skips.append(layer(skips[-1]))
    x = unet.mid_block(skips[-1], time, encoder_hidden_states=context)
    for block in unet.up_blocks:
        own = tuple(skips[-len(block.resnets) :])
        skips = skips[: -len(block.resnets)]
        attention = {"encoder_hidden_states": context} if hasattr(block, "attentions") else {}
        x = block(hidden_states=x, res_hidden_states_tuple=own, temb=time, **attention)
    return unet.conv_out(unet.conv_act(unet.conv_norm_out(x)))
