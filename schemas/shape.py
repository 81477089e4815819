"""The shape of an image."""

from wgan.runtime.values import Frozen


class Shape(Frozen):
    height: int
    width: int
    channels: int

    @property
    def dims(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    def __str__(self) -> str:
        return "x".join(map(str, self.dims))
