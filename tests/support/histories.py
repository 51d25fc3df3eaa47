"""Long histories of samples, made quickly by filling numbers into one encoded sample."""
import math
import re
import struct

from .messages import ENDS, SAMPLE, field, fields, frame

BATCH_BYTES = 1 << 19
HEADER_BYTES = 12
STAND_INS = [1e15 + n + 0.37 for n in range(32)]


def _template(sender, part, names, of_node):
    """The bytes between the numbers of a sample, and which number follows each: the time, the
    seconds that the job has run, and then the values."""
    now = STAND_INS[0]
    readings = dict(zip(names, STAND_INS[2:]))
    payload = sender.message(SAMPLE, now, [part.at(now, readings)], readings if of_node else None)
    payload = payload[HEADER_BYTES + len(fields(sender.epoch, sender.sequence)):]
    marks = [struct.pack("<d", n) for n in (now, now - part.start, *readings.values())]
    pieces = re.split(b"(" + b"|".join(map(re.escape, marks)) + b")", payload)
    return list(zip(pieces[::2], map(marks.index, pieces[1::2]))), pieces[-1]


def history(sender, part, times, values, end=True, of_node=False):
    """The frames of a job's samples at these times, and of its end. values(time) gives a dict of
    readings, always with the same keys. With of_node, they are the node's readings too."""
    pieces, rest = _template(sender, part, values(times[0]), of_node)
    head = field(0, sender.epoch)
    for now in times:
        numbers = [struct.pack("<d", n) for n in (now, now - part.start, *values(now).values())]
        sender.sequence += 1
        yield frame(SAMPLE, b"".join([head, field(1, sender.sequence),
                                      *(text + numbers[n] for text, n in pieces), rest]))
    if end:
        yield sender.message(ENDS, times[-1], [part.at(times[-1])])


def send_frames(sender, frames):
    batch, size = [], 0
    for one in frames:
        batch.append(one)
        size += len(one)
        if size > BATCH_BYTES:
            sender.send(*batch)
            batch, size = [], 0
    if batch:
        sender.send(*batch)


def by_step(reply, times, value):
    """For each of a reply's steps, the values of the samples that end within it."""
    steps = [[] for _ in range(reply["points"])]
    for now in times:
        step = math.ceil((now - reply["start"]) / reply["step"] - 1e-9) - 1
        if 0 <= step < len(steps):
            steps[step].append(value(now))
    return steps
