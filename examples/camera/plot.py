"""plot.py PICTURE.png [RECORDING.mcap]: draws the filtered frames, recorded or as they come."""

import sys
from typing import Any

import hpvm_deepcopy
from matplotlib.figure import Figure

TOPIC = "camera/filtered"
WIDTH = 320
FRAMES = 30


def frames(recording: str | None) -> list[Any]:
    if recording is not None:
        return [message.value for message in hpvm_deepcopy.Recording(recording, topics=TOPIC)]
    with hpvm_deepcopy.Subscriber(TOPIC, hold_back=True) as subscriber:
        return [subscriber.take(timeout=60) for _ in range(FRAMES)]


def main(picture: str, recording: str | None = None) -> None:
    taken = frames(recording)
    figure = Figure(figsize=(10, 4), layout="constrained")
    image, curve = figure.subplots(1, 2)
    image.imshow(taken[-1].pixels.reshape(-1, WIDTH), cmap="gray")
    image.set_title(taken[-1].camera)
    curve.plot([frame.number for frame in taken], [frame.pixels.mean() for frame in taken])
    curve.set(xlabel="frame", ylabel="mean brightness")
    figure.savefig(picture)
    print(f"plot: {len(taken)} frames, whose pixels add up to {sum(f.pixels.sum() for f in taken)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
