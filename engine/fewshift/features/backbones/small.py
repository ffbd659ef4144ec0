"""The two small networks of the few-shot literature."""

from torch import Tensor, nn


def _convolution(inputs: int, outputs: int, kernel: int = 3) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
    ]


def conv4(size: int) -> nn.Module:
    """Four 64-channel blocks. A block pools only if that leaves a map of at least 4×4."""
    layers: list[nn.Module] = []
    for inputs in (3, 64, 64, 64):
        layers += _convolution(inputs, 64)
        if size // 2 >= 4:
            size //= 2
            layers.append(nn.MaxPool2d(2))  # Before ReLU: the same result for a quarter the work.
        layers.append(nn.ReLU(inplace=True))
    return nn.Sequential(*layers)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *_convolution(inputs, outputs),
            nn.LeakyReLU(0.1),
            *_convolution(outputs, outputs),
            nn.LeakyReLU(0.1),
            *_convolution(outputs, outputs),
        )
        self.shortcut = nn.Sequential(*_convolution(inputs, outputs, kernel=1))
        self.finish = nn.Sequential(nn.LeakyReLU(0.1), nn.MaxPool2d(2))

    def forward(self, maps: Tensor) -> Tensor:
        output: Tensor = self.finish(self.body(maps) + self.shortcut(maps))
        return output


def resnet12() -> nn.Module:
    """Maps 84×84 pixels to 640×5×5."""
    return nn.Sequential(_Block(3, 64), _Block(64, 160), _Block(160, 320), _Block(320, 640))
