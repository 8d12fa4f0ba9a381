"""The device, its precision and the other processes, through accelerate."""

from contextlib import AbstractContextManager, nullcontext

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel


def new_accelerator() -> Accelerator:
    if has_gpu := torch.cuda.is_available():
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    else:  # without bfloat16 instructions, a CPU emulates it far slower than it runs fp32
        precision = "bf16" if torch.cpu._is_avx512_bf16_supported() else "no"
    # A batch of texts alone leaves the image encoder unused.
    handlers = [DistributedDataParallelKwargs(find_unused_parameters=True)]
    return Accelerator(cpu=not has_gpu, mixed_precision=precision, kwargs_handlers=handlers)


def attention_for_training(accelerator: Accelerator) -> AbstractContextManager[object]:
    """On a CPU, the fused kernel's backward pass takes a fifth of a step on short texts."""
    return sdpa_kernel(SDPBackend.MATH) if accelerator.device.type == "cpu" else nullcontext()


def narrow_public_weights(backbone: nn.Module, accelerator: Accelerator) -> None:
    """Autocast would convert these frozen matrices again on every call."""
    if accelerator.mixed_precision == "bf16":
        for name, module in backbone.named_modules():
            if isinstance(module, nn.Linear) and "lora_" not in name:
                module.bfloat16()
