"""`wpm record -o scan.pcap`: the lidars' own UDP packets to a file, offline and with no ROS."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from wpm_ros.core.timing import NS_PER_S, to_ns
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.packet_recorder import PacketRecorder
from wpm_ros.ros.transport.naming import node_names, select_sensors


def record_packets(args: argparse.Namespace, engine: Engine, signals: Sequence[int]) -> int:
    """Writes the pcap and each Ouster's metadata, and returns the exit status. A signal stops it early."""
    names = node_names(engine.definitions, [])
    chosen = select_sensors(names, args.sensors)
    engine.select(chosen)
    recorder = PacketRecorder(engine, chosen if args.sensors else (), to_ns(args.time_origin), strict=args.strict)
    metadata = _metadata(args.output, recorder, names)
    files = [*metadata, args.output]
    _check_destinations(files, overwrite=args.overwrite)

    with tempfile.TemporaryDirectory(prefix=f"{args.output.name}.partial-", dir=args.output.parent) as folder:
        scratch = Path(folder)
        with (scratch / args.output.name).open("wb") as file:
            time_ns = recorder.record(file, to_ns(args.duration), signals)
        for path, text in metadata.items():
            (scratch / path.name).write_text(text, "utf-8")
        if (signals or recorder.failures) and args.output.exists():
            raise InterruptedError(f"the recording is not whole, so {args.output} is left as it was")
        _check_destinations(files, overwrite=args.overwrite)
        for path in files:
            (scratch / path.name).replace(path)

    stopped = f" of {args.duration:g}, then stopped" if signals else ""
    print(f"{' and '.join(map(str, reversed(files)))}: {time_ns / NS_PER_S:g} s{stopped}")
    for prim, stream in recorder.streams.items():
        print(f"{recorder.counts[prim]:10,} packets of {names[prim]}, to port {stream.destination.port}")
    if recorder.failures:
        print(f"wpm: {recorder.failures} captures failed, and are missing from the file", file=sys.stderr)
    if not recorder.counts:
        print("wpm: no scan ends within --duration, so the file has no packets", file=sys.stderr)
    return 128 + signals[0] if signals else int(recorder.failures > 0 or not recorder.counts)


def _metadata(pcap: Path, recorder: PacketRecorder, names: Mapping[str, str]) -> dict[Path, str]:
    """Returns the text of each Ouster's metadata by its file, which Ouster's SDK finds by the pcap's name."""
    ousters = {prim: stream for prim, stream in recorder.streams.items() if stream.ouster}
    texts = {}
    for prim, stream in ousters.items():
        stem = f"{pcap.stem}_{names[prim]}" if len(ousters) > 1 else pcap.stem
        texts[pcap.with_name(f"{stem}.json")] = json.dumps(stream.metadata(stream.destination), indent=2) + "\n"
    for stream in ousters.values():
        calibration = Path(stream.model.wpm_config.calibration)
        if calibration.is_file() and any(path.exists() and path.samefile(calibration) for path in texts):
            raise FileExistsError(f"the metadata would replace the calibration {calibration}; choose another name")
    return texts


def _check_destinations(paths: Iterable[Path], *, overwrite: bool) -> None:
    for path in paths:
        if not path.parent.is_dir():
            raise FileNotFoundError(f"{path}: there is no folder {path.parent}")
        if path.exists() and not path.is_file():
            raise FileExistsError(f"{path} exists and is not a file, so it is never replaced; choose another name")
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path} exists; choose another name, or replace it with --overwrite")
