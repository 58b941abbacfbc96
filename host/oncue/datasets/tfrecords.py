"""AndroidControl's containers without TensorFlow: TFRecord, tf.train.Example and android_env's UI trees."""

import gzip
import struct
import zlib
from collections.abc import Iterator
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message, message_factory
from google.protobuf.descriptor_pool import DescriptorPool
from lxml import etree

from oncue.trajectory.reader import Complain
from oncue_device.actions import Size
from oncue_device.errors import DeviceError
from oncue_device.tree import Element, parse_elements

_MAX_RECORD_BYTES = 1 << 30
_HEADER = struct.Struct("<QI")  # the length and its checksum; the data's own follows it, and gzip checks both
_TEXTS = {"class": 3, "content_desc": 4, "hint": 5, "package": 6, "text": 7, "resource_id": 10}
_FLAGS = {"checkable": 12, "checked": 13, "clickable": 14, "enabled": 16, "focused": 18, "long_clickable": 19}
_FLAGS |= {"password": 20, "visible_to_user": 23}
# Only the fields that are read: their numbers and types, with * for repeated.
_MESSAGES: dict[str, dict[str, tuple[int, str]]] = {
    "Example": {"features": (1, "Features")},
    "Features": {"feature": (1, "Entry*")},
    "Entry": {"key": (1, "string"), "value": (2, "Feature")},
    "Feature": {"bytes_list": (1, "Bytes"), "int64_list": (3, "Integers")},
    "Bytes": {"value": (1, "bytes*")},
    "Integers": {"value": (1, "int64*")},
    "Forest": {"windows": (1, "Window*")},
    "Window": {"tree": (11, "Tree")},
    "Tree": {"nodes": (1, "Node*")},
    "Rect": {side: (number, "int32") for number, side in enumerate(("left", "top", "right", "bottom"), 1)},
    "Node": {
        **{"id": (1, "int32"), "bounds": (2, "Rect"), "children": (25, "int32*")},
        **{name: (number, "string") for name, number in _TEXTS.items()},
        **{name: (number, "bool") for name, number in _FLAGS.items()},
    },
}


@cache
def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="android_control.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        described = file.message_type.add(name=name)
        for field, (number, kind) in fields.items():
            bare, label = kind.rstrip("*"), "LABEL_REPEATED" if kind.endswith("*") else "LABEL_OPTIONAL"
            typed = {"type_name": bare} if bare in _MESSAGES else {"type": f"TYPE_{bare.upper()}"}
            described.field.add(name=field, number=number, label=label, **typed)
    classes: dict[str, Any] = message_factory.GetMessages([file], DescriptorPool())
    return classes


def _parse(name: str, content: bytes) -> Any:
    try:
        return _classes()[name].FromString(content)
    except message.DecodeError as error:
        raise ValueError(f"its {name} is damaged") from error


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def read_records(path: Path, complain: Complain) -> Iterator[tuple[str, bytes]]:
    with gzip.open(path) as file:
        for number in count(1):
            place = f"{path}, record {number}"
            try:
                if not (header := file.read(_HEADER.size)):
                    return
                length, _ = _HEADER.unpack(header)
                if length > _MAX_RECORD_BYTES:
                    raise EOFError("it claims over 1 GB")
                content = file.read(length + 4)[:length]
            except (OSError, EOFError, zlib.error, struct.error) as error:
                complain(f"{place} and any after it are skipped: {error}.")
                return
            yield place, content


def parse_example(content: bytes) -> dict[str, list[Any]]:
    entries = _parse("Example", content).features.feature
    return {entry.key: [*entry.value.bytes_list.value, *entry.value.int64_list.value] for entry in entries}


def parse_forest(content: bytes, size: Size) -> tuple[Element, ...]:
    """By way of uiautomator's XML, so that elements are chosen as on a live phone."""
    root = etree.Element("hierarchy")
    for window in _parse("Forest", content).windows:
        nodes = {node.id: node for node in window.tree.nodes}
        pending = [(root, 0)]
        for parent, identity in pending:
            if node := nodes.pop(identity, None):
                box = node.bounds
                attributes = {
                    name: "".join(c if c.isprintable() else " " for c in getattr(node, name)) for name in _TEXTS
                }
                attributes |= {name: str(getattr(node, name)).lower() for name in _FLAGS}
                attributes["bounds"] = f"[{box.left},{box.top}][{box.right},{box.bottom}]"
                element = etree.SubElement(parent, "node", {k.replace("_", "-"): v for k, v in attributes.items()})
                pending += [(element, child) for child in node.children]
    try:
        return parse_elements(etree.tostring(root, encoding="unicode"), size)
    except DeviceError as error:
        raise ValueError("its UI tree is too large") from error
